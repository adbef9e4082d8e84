# Learns an hour or two of speech in minutes on a CPU. The paper's regularisers would keep so short a run from
# finding an alignment, so dropout is off, and masking and the second view come in late.
model:
  encoder:
    layers: [1, 1, 1, 1]
    dims: [96, 96, 96, 96]
    downsampling: [1, 2, 2, 1]
    feedforward_dims: [128, 128, 128, 128]
    unmasked_dims: [96, 96, 96, 96]
    heads: [1, 1, 1, 1]
    kernels: [9, 15, 15, 9]
    query_dim: 16
    value_dim: 16
    front_end: light
    dropout: 0
    constraints: false
loss:
  consistency: 0.15
optimiser:
  lr: 0.04
  lr_batches: 600
  warm_up: 100
augment:
  start: 1700
  time_warp: 20
  frequency_mask_bins: 12
  time_mask_frames: 15
  time_mask_share: 0.15
data:
  min_seconds: 0.3
batch_seconds: 20
max_duration: 20
max_steps: 2400
log_every: 100
validate_every: 400
save_every: 40
keep_last: 2
average: 16
precision: fp32  # on a CPU, bf16 is slower than fp32 for matrices this small
