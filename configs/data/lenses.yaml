# @package _global_
data:
  protocol: lenses
  root: null        # labelled or plain photos, or a synthesised set
  panoramas: null
  snapshots: null   # ordinary photos with no labels; with none of the three, built-in scenes are drawn
  size: 224
  view_size: 96
  photo_share: 0.2  # of the samples, when there are panoramas too; half of them are snapshots, if there are any
  cache_gb: 6.0     # the pool of decoded pictures, per process; at most a third of a GPU's memory
  workers: 0        # that decode in the background; 0 is a thread per core up to 8, and none for a synthesised set
model:
  coding: {kind: wide, mean: [-0.75, 0.7, 0.0, 0.0], scale: [0.4, 0.45, 0.02, 0.02]}
