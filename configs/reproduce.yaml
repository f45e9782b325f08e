data:
  root: null       # ADE20K, or data in its layout; null draws built-in scenes
  panoramas: null  # for the lenses protocol
cameras: null      # a folder of calibrated cameras, to score every method on too
output_dir: outputs/reproduce
budget: short      # a key of budgets
limit: null        # validation samples; default: the budget's
seeds: [0, 1]      # of the lenses ablations
every_run: []      # overrides for every training run, such as ['compile=network']

budgets:           # the overrides of each family of runs
  short:           # hours on a CPU
    limit: 138
    paper: [experiment=paper_short]
    compact: [experiment=compact_paper]
    rong: [experiment=rong]
    lenses: [experiment=compact_short]
  full:            # the published recipe; for GPUs
    limit: 1000
    paper: [experiment=paper]
    compact: [experiment=compact_paper, steps=30000, stage_one_steps=10000, freeze_norms_at=15000]
    rong: [experiment=rong, data.size=256, steps=30000]
    lenses: [steps=30000]
