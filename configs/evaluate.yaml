defaults:
  - data: paper
  - _self_

method: network  # network, auto, lines, none, mean, oracle, outline, bukhari, zhang or rong
checkpoint: null # a file, or wide (the default) or compact
limit: 1000      # validation samples; photos are reused with new lenses if there are fewer
seed: 0
output_dir: outputs/evaluate
label: null      # the name in reports; default: the method
device: auto

cameras: null    # score a folder of calibrated cameras instead of synthesised samples
case: frame      # frame, pooled, inner or pinhole
frames: 2        # per camera, unless pooled
