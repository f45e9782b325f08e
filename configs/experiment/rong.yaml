# @package _global_
# The baseline of Rong et al., on the paper's protocol.
defaults:
  - override /model: rong
  - override /data: paper

data: {size: 128}
steps: 640
freeze_norms_at: null
optimizer: {learning_rate: 5.0e-4}
