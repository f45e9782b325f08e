# @package _global_
# The package's `compact` model. Give data.root, data.panoramas, and init_from= a run of shipped_warm_up.
seed: 1
steps: 4600
stage_one_steps: 0
freeze_norms_at: 0
compile: network
