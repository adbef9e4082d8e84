# ZIPA-CR-large (arXiv 2505.23170): 300 M parameters.
base: cr-ctc-small
model:
  encoder:
    layers: [4, 3, 4, 5, 4, 4]
    dims: [512, 512, 768, 1024, 768, 512]
    feedforward_dims: [768, 768, 1536, 2048, 1536, 768]
    unmasked_dims: [192, 192, 256, 320, 256, 192]
    heads: [6, 6, 6, 8, 6, 6]
    query_dim: 64
    value_dim: 48
optimiser:
  lr: 0.025
batch_seconds: 480  # 240 s on each of two GPUs
max_duration: 252  # the larger half of a step
formerly:  # kept by runs that 0.3.0 or earlier began
  max_hours: 66667
