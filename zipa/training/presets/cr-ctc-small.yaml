# ZIPA-CR-small (arXiv 2505.23170): 64 M parameters.
model:
  encoder:
    layers: [2, 2, 3, 4, 3, 2]
    dims: [192, 256, 384, 512, 384, 256]
    feedforward_dims: [512, 768, 1024, 1536, 1024, 768]
    unmasked_dims: [192, 192, 256, 256, 256, 192]
    heads: [4, 4, 4, 8, 4, 4]
    query_dim: 32
    value_dim: 12
loss:
  consistency: 0.15
optimiser:
  lr: 0.035
batch_seconds: 500
max_duration: 500
schedule_by: steps
max_steps: 500000
snapshot_every: 200
formerly:  # kept by runs that 0.3.0 or earlier began
  schedule_by: audio
  max_steps: null
  max_hours: 69444
  snapshot_every: null
