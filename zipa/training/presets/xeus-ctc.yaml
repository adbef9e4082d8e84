# XEUS with plain CTC, on the schedule in PhoneticXEUS's repository (arXiv 2603.29042): 575 M parameters.
pretrained: espnet/xeus
model:
  encoder:
    kind: e-branchformer
loss:
  consistency: 0
optimiser:
  kind: adam
  schedule: linear
  lr: 5.0e-5
  warm_up: 5000
  hold: 20000
  decay: 25000
  freeze_encoder: 10000
  clipping: 1
augment:
  volume: 0
  mask_share: 0
data:
  max_seconds: 20
batch_seconds: 120  # 16 utterances of the corpus's mean length
max_duration: 120
max_hours: 1667  # 50,000 batches
validate_every: 2000
save_every: 1000
average: 5
