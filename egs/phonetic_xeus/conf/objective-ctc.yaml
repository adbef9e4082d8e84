# On the main model's schedule, so that only the objective differs.
base: xeus-selfctc
model:
  intermediate: null
