# @package _global_
# The paper's network, protocol and losses, cut to what a CPU trains in minutes.
defaults:
  - override /model: paper
  - override /data: paper

data: {size: 128}
steps: 840
freeze_norms_at: null
stage_one_steps: 280
batch_size: 12
loss: {parameters: 1.0, reconstruction: 10.0, parsing: 0.1, bend: 0.0, ray: 0.0, centre: 0.0, uncertainty: 0.0}
optimizer: {learning_rate: 3.0e-4, base_factor: 0.1}
