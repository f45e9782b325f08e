# @package _global_
# The compact network on the paper's protocol.
defaults:
  - override /data: paper

steps: 900
stage_one_steps: 300
freeze_norms_at: 450
batch_size: 16
loss: {parameters: 1.0, reconstruction: 10.0, parsing: 0.1, bend: 0.0, ray: 0.0, centre: 0.0, uncertainty: 0.0}
optimizer: {learning_rate: 4.0e-4}
model: {uncertainty: false}
