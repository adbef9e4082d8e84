# Settings here override the preset; docs/training.md lists them.
base: cr-ctc-tiny
augment:
  reverberation: 0.1
  coloured_noise: 0.2
  telephone: 0.2
data:
  max_seconds: 20  # a step's length
formerly:  # kept by runs that earlier releases began
  data.max_seconds: 24
  augment.reverberation: 0
  augment.coloured_noise: 0
  augment.telephone: 0
