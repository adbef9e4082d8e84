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
    position_kernel: 16
    position_groups: 8
    dropout: 0
loss:
  consistency: 0
optimiser:
  kind: adam
  schedule: linear
  lr: 3.0e-3
  warm_up: 100
  hold: 500
  decay: 900
  clipping: 1
augment:
  mask_share: 0
  time_warp: 0
max_steps: 1200
validate_every: 600
average: 5
