# XEUS with plain CTC, on the schedule in PhoneticXEUS's repository (arXiv 2603.29042): 575 M parameters.
pretrained: espnet/xeus
model:
  encoder:
    kind: e-branchformer
    attention_dropout: 0.1
loss:
  consistency: 0
optimiser:
  kind: adam
  adam_beta2: 0.999
  schedule: linear
  lr: 5.0e-5
  warm_up: 5000
  hold: 20000
  decay: 25000
  freeze_encoder: 10000
  freeze_pretrained_front_end: true
  clipping: 1
augment:
  volume: 0
  mask_share: 0
data:
  max_seconds: 20
batch_seconds: 480  # 16 utterances of the corpus's mean length on each of four GPUs
max_duration: 135  # the largest quarter of a step
schedule_by: steps
max_steps: 50000
validate_every: 2000
save_every: 1000
average: 5
formerly:  # kept by runs that 0.3.0 or earlier began
  model.encoder.attention_dropout: 0
  optimiser.adam_beta2: 0.98
  optimiser.freeze_pretrained_front_end: false
  batch_seconds: 120
  schedule_by: audio
  max_steps: null
  max_hours: 1667
