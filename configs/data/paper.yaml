# @package _global_
data:
  protocol: paper
  root: null       # ADE20K, a folder of photos, or a synthesised set; null draws built-in scenes
  panoramas: null
  size: 256
  view_size: ${data.size}
  photo_share: 1.0
  cache_gb: 5.0    # the pool of decoded pictures, per process; at most a third of a GPU's memory
  workers: 0       # that decode in the background; 0 is a thread per core up to 8, and none for a synthesised set
model:
  coding: {kind: linear, mean: [0.403, -0.01, 0.0, 0.0], scale: [0.038, 0.032, 0.0135, 0.0135]}
