# Starts from the CR-CTC model, at about the learning rate at which that one ended.
base: cr-ctc-tiny
optimiser:
  lr: 0.02
  lr_batches: 300
  warm_up: 20
augment:
  start: 0
  reverberation: 0.1
  coloured_noise: 0.2
  telephone: 0.2
max_steps: 700
save_every: 20
seed: 1
data:
  max_seconds: 20  # a step's length
formerly:  # kept by runs that earlier releases began
  data.max_seconds: 24
  augment.reverberation: 0
  augment.coloured_noise: 0
  augment.telephone: 0
