# Hierarchical CTC: the intermediate layers predict the orthography, and condition the stream on it.
base: xeus-selfctc
model:
  intermediate:
    spelling_units: 4000
formerly:  # kept by runs that 0.3.0 or earlier began
  model.intermediate.spelling_units: 8000
  model.intermediate.conditioning: false
