defaults:
  - data: paper
  - _self_

output_dir: outputs/set  # must not exist yet
training: 19011
validation: 1000
seed: 0
device: auto
