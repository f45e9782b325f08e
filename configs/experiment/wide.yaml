# @package _global_
# The recipe of the package's `wide` model. Give data.panoramas, data.root and data.snapshots.
defaults:
  - override /model: wide
  - override /data: lenses

data: {size: 320, photo_share: 0.14, cache_gb: 12.0}
steps: 31000
batch_size: 128
stage_one_steps: 0
freeze_norms_at: null
loss:
  parameters: 0.3
  reconstruction: 0.0
  parsing: 0.4
  bend: 1.0
  ray: 0.5
  centre: 0.0
  uncertainty: 0.05
  down: 0.3
  down_error: 0.03
  fields: 2.0
  masks: 1.0
  straight: 0.7
optimizer:
  learning_rate: 8.0e-4
  weight_decay: 0.08
  schedule: plateau
  warmup_steps: 300
  clip_norm: 2.0
  beta2: 0.98
  average_steps: 1000
log_every: 100
checkpoint_every: 1000
validate_every: 5000
