# @package _global_
data:
  protocol: lenses
  root: null        # labelled or plain photos, or a synthesised set
  panoramas: null   # with neither, built-in scenes are drawn
  size: 224
  view_size: 96
  photo_share: 0.2  # of the samples, when there are both
  cache_gb: 6.0     # decoded pictures kept in memory, per process
  workers: 0
model:
  coding: {kind: wide, mean: [-0.75, 0.7, 0.0, 0.0], scale: [0.4, 0.45, 0.02, 0.02]}
