# A small E-Branchformer with plain CTC, which learns from nothing in minutes on a CPU.
base: cr-ctc-tiny
model:
  encoder:
    kind: e-branchformer
    layers: 4
    dim: 96
    heads: 2
    feedforward_dim: 128
    gated_dim: 96
    kernel: 15
    merge_kernel: 7
    front_end: fbank
    front_end_dim: 96
    position_kernel: 2
    position_groups: 8
    dropout: 0
loss:
  consistency: 0
optimiser:  # ScaledAdam: with Adam, the hierarchical and joint objectives find no alignment in so short a run
  schedule: linear
  lr: 0.015
  warm_up: 50
  hold: 500
  decay: 900
augment:
  mask_share: 0
  time_warp: 0
batch_seconds: 12
max_duration: 12
max_steps: 1200
validate_every: 1200
average: 5
