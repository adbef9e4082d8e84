# PhoneticXEUS: self-conditioned CTC, at a constant rate, with all but the front end learning from the start.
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
max_steps: 40000
formerly:  # kept by runs that 0.3.0 or earlier began
  max_steps: null
  max_hours: 1333
