# Self-conditioned CTC with an attention decoder.
base: selfctc.yaml
model:
  decoder:
    layers: 6
    heads: 4
loss:
  label_smoothing: 0
formerly:  # kept by runs that 0.3.0 or earlier began
  model.intermediate: null
  model.decoder.layers: 4
  model.decoder.heads: 8
  loss.label_smoothing: 0.1
