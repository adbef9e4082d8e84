# Settings here override the preset; docs/training.md lists them.
base: xeus-selfctc
data:
  max_english_cuts: 852000
  max_other_cuts: 600000
formerly:  # kept by runs that 0.3.0 or earlier began
  data.max_english_cuts: null
  data.max_other_cuts: null
