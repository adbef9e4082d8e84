# PhoneticXEUS: self-conditioned CTC, at a constant rate and with nothing frozen.
base: xeus-ctc
model:
  intermediate:
    after: [4, 8, 12]
    conditioning: true
optimiser:
  lr: 3.0e-5
  warm_up: 0
  decay: 0
  freeze_encoder: 0
max_hours: 1333  # 40,000 batches
