# @package _global_
# The published recipe. The paper leaves the loss weights, the batch size and the stage lengths open.
defaults:
  - override /model: paper
  - override /data: paper

steps: 250000
freeze_norms_at: null
stage_one_steps: 100000
batch_size: 16
loss: {parameters: 1.0, reconstruction: 10.0, parsing: 0.1, bend: 0.0, ray: 0.0, centre: 0.0, uncertainty: 0.0}
optimizer:
  name: adagrad
  learning_rate: 1.0e-4
  base_factor: 1.0
  weight_decay: 0.0
  schedule: steps
  warmup_steps: 0
  decay_every: 100000
  clip_norm: null
checkpoint_every: 2000
validate_every: 5000
