# The student without pseudo-labels. A step then has half the audio, so it gets twice the steps.
base: student.yaml
optimiser:
  lr_batches: 600
max_steps: 1400
save_every: 40
