# @package _global_
data:
  protocol: pairs
  root: null       # a folder of fisheye pictures and their ground truth, with no lens
  panoramas: null
  size: 256
  view_size: ${data.size}
  photo_share: 1.0
  cache_gb: 0.0
  workers: 0
model:
  coding: {kind: linear, mean: [0.6, 0.0, 0.0, 0.0], scale: [0.1, 0.08, 0.0135, 0.0135]}
