# @package _global_
# The recipe of the model in the package. Give data.root and data.panoramas.
steps: 5400
stage_one_steps: 500
freeze_norms_at: 1200
compile: network
