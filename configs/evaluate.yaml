defaults:
  - data: paper
  - _self_

method: network  # network, auto, lines, none, mean, oracle, outline, bukhari, zhang, rong, pictures or MODULE.FUNCTION
checkpoint: null # a file, or wide (the default) or compact
results: null    # for method=pictures: the folder of a method's output pictures
arguments: {}    # for MODULE.FUNCTION: its keywords, as +arguments.NAME=VALUE
limit: null      # default: all of a synthesised set or of pairs; else 1000, reusing photos with new lenses if need be
seed: 0
output_dir: outputs/evaluate
label: null      # the name in reports; default: the method
device: auto
metrics: []           # besides PSNR, SSIM and MAE: ms_ssim, lpips, lpips_vgg, fid
save_pictures: false  # keep every input, ground truth and result in output_dir/pictures

cameras: null    # score a folder of calibrated cameras instead of synthesised samples
case: frame      # frame, pooled, inner or pinhole
frames: 2        # per camera, unless pooled
