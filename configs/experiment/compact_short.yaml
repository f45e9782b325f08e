# @package _global_
# The recipe of the package's `compact` model, small and short enough to repeat for ablations.
data: {size: 128, view_size: 64}
steps: 320
freeze_norms_at: null
stage_one_steps: 50
