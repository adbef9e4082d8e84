# Settings here override the preset; docs/training.md lists them.
base: cr-ctc-tiny
data:
  max_seconds: 20  # a step's length
formerly:  # kept by runs that 0.3.0 or earlier began
  data.max_seconds: 24
