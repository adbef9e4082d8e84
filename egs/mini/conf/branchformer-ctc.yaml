# One of five objectives on the same encoder, with the same audio.
base: xeus-tiny
data:
  max_seconds: 12  # a step's length
formerly:  # kept by runs that 0.3.0 or earlier began
  data.max_seconds: 24
