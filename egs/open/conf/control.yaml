# The student without pseudo-labels. A step then has half the audio, so it gets twice the steps.
base: student.yaml
optimiser:
  lr_batches: 1200
  warm_up: 100
augment:
  start: 600
max_steps: 3600
