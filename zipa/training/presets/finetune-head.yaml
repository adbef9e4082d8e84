# What zipa finetune starts from when only a head learns. It sets the model, the views and the number of steps.
base: finetune
optimiser:
  kind: adam
  schedule: linear
  lr: 0.001
augment:
  coloured_noise: 0.3
  equaliser: 0.3
  mask_share: 0
validate_every: 20000  # it runs the whole encoder
save_every: 500
