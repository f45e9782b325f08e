base: vgg16.tv_in1k
size: ${data.size}
tap_stride: 4  # conv3_3
tap_width: 32
parsing: true  # false is the ablation without the parsing network
classes: 150
decoder_widths: [512, 256, 128, 64, 32]
decoder_upsampling: [2, 2, 2, 2, 2]
refinement_widths: [32, 32, 16]
estimator_widths: [64, 64, 128, 128, 256, 256, 512, 512]
estimator_pooling: [2, 2, 2, 2]
deep_tap: false
grid: 4
hidden: 1024
dropout: 0.5
uncertainty: false
