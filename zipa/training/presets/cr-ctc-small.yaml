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
max_hours: 69444  # 500,000 batches
