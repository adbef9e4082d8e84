base: selfctc.yaml
pretrained: facebook/mms-300m
model:
  intermediate:
    after: [4, 8, 12, 16]
batch_seconds: 1200  # 40 utterances of the corpus's mean length on each of four GPUs
# The main model's, which a larger step would otherwise rescale:
optimiser:
  lr: 3.0e-5
max_steps: 40000
validate_every: 2000
save_every: 1000
formerly:  # kept by runs that 0.3.0 or earlier began
  model.intermediate.after: [4, 8, 12]
  batch_seconds: 120
  max_steps: null
