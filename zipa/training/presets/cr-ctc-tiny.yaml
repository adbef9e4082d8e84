# Learns an hour or two of speech in minutes on a CPU. The paper's regularisers would keep so short a run from
# finding an alignment, so dropout is off, and masking and the second view come in late.
model:
  encoder:
    layers: [1, 1, 1]
    dims: [128, 128, 128]
    downsampling: [1, 2, 4]
    feedforward_dims: [256, 256, 256]
    unmasked_dims: [128, 128, 128]
    heads: [2, 2, 2]
    kernels: [15, 15, 15]
    query_dim: 16
    value_dim: 16
    front_end: light
    dropout: 0
    constraints: false
loss:
  consistency: 0.15
optimiser:
  lr: 0.04
  lr_batches: 1000
  warm_up: 100
augment:
  start: 1000
  time_warp: 20
  frequency_mask_bins: 12
  time_mask_frames: 15
  time_mask_share: 0.15
data:
  min_seconds: 0.3
batch_seconds: 20
max_duration: 20
max_steps: 2000
log_every: 50
validate_every: 250
save_every: 50
keep_last: 2
average: 10
precision: fp32  # on a CPU, bf16 is slower than fp32 for matrices this small
