base: convnext_atto.d2_in1k
size: ${data.size}
tap_stride: 16
tap_width: 32
parsing: true  # false is the ablation without the parsing network
classes: 150
decoder_widths: [96, 48, 32, 32, 32]
decoder_upsampling: [2, 2, 1, 1, 1]  # the parsing is an eighth of the input's size
refinement_widths: [16, 16, 16]
estimator_widths: [32, 32, 64, 64, 160, 128, 128, 128]
estimator_pooling: [2, 2, 1, 2]
deep_tap: true
grid: 4
hidden: 384
dropout: 0.0
uncertainty: true
