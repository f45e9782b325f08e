# @package _global_
# Settles the batch-norm statistics that experiment=shipped then freezes.
steps: 1200
stage_one_steps: 500
compile: network
loss: {centre: 0.0}
optimizer: {learning_rate: 1.0e-3, schedule: steps}
