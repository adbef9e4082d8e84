# On the main model's schedule, so that only the objective differs.
base: selfctc.yaml
model:
  intermediate: null
