defaults:
  - model: compact
  - data: lenses
  - _self_
  - experiment: null

output_dir: outputs/train  # a run that is already there is resumed
base_weights: imagenet     # "imagenet" downloads them; or a local file; or null for random ones
init_from: null            # a checkpoint to fine-tune
seed: 0
steps: 10000
stage_one_steps: 1000      # before this the reconstruction loss is left out
freeze_norms_at: 2000      # from this step batch norm keeps its statistics, whose noise limits a regression
batch_size: 32             # over all processes
max_minutes: null          # stop and save after this long; run again to go on

loss:                # the weight of each term
  parameters: 0.3    # Lp
  reconstruction: 2  # Lr
  parsing: 0.15      # Lsp
  bend: 0.25
  ray: 0.15
  centre: 4.0
  uncertainty: 0.2
  down: 0.0          # this and the next four are for model=wide
  down_error: 0.0
  fields: 0.0
  masks: 0.0
  straight: 0.0
  extra: {}          # terms of your own: NAME: {_target_: MODULE.CLASS, weight: 1.0, ARGUMENT: VALUE}

optimizer:
  name: adamw        # or adagrad
  learning_rate: 5.0e-4
  base_factor: 0.4   # scales the pretrained base's rate
  weight_decay: 0.05
  schedule: linear   # "linear" falls to zero; "plateau" first holds for 30% of the run;
                     # "steps" divides by 10 every decay_every steps
  warmup_steps: 40
  decay_every: 100000
  clip_norm: 5.0
  beta2: 0.99        # of adamw
  average_steps: 0   # validate and save a running average of the weights over about so many steps; 0 for none

device: auto
mixed_precision: true  # bfloat16, where the hardware has it
channels_last: true
compile: auto          # none, network or step; auto is step on CUDA and none on a CPU
log_every: 20
checkpoint_every: 200
validate_every: 1000
validation_samples: 200  # their PSNR chooses best.safetensors; 0 turns both off
