# Starts from the CR-CTC model, at about the learning rate at which that one ended.
base: cr-ctc-tiny
optimiser:
  lr: 0.02
  lr_batches: 300
  warm_up: 20
augment:
  start: 0
max_steps: 700
save_every: 20
seed: 1
data:
  max_seconds: 20  # a step's length
formerly:  # kept by runs that 0.3.0 or earlier began
  data.max_seconds: 24
