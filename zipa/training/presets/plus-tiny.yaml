# Our best recipe for minutes on a CPU. egs/mini/RESULTS.md shows what each choice is worth.
base: cr-ctc-tiny
model:
  encoder:
    layers: [1, 1, 1]
    dims: [96, 96, 96]
    downsampling: [1, 2, 1]
    feedforward_dims: [128, 128, 128]
    unmasked_dims: [96, 96, 96]
    heads: [1, 1, 1]
    kernels: [7, 9, 7]
  intermediate:
    after: [2]
    conditioning: true
optimiser:
  kind: scaled-muon
  lr: 0.06
  warm_up: 50
  cool_down: 0.6
augment:
  start: 500
  start_epochs: 3
  time_mask_share: 0.25
batch_seconds: 30
max_duration: 30
max_steps: null
max_minutes: 5
validate_every: 1000
save_every: 500
average: 1  # cooling down leaves nothing to average away
