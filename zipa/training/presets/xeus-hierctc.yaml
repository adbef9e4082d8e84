# Hierarchical CTC: the intermediate layers predict the orthography. The number of units is our choice.
base: xeus-interctc
model:
  intermediate:
    spelling_units: 8000
