# A small head over Whisper's frozen encoder. egs/open/RESULTS.md shows what each choice is worth.
pretrained: openai/whisper-small
model:
  encoder:
    kind: frozen
loss:
  consistency: 0.2  # between two draws of the head's dropout
optimiser:
  kind: scaled-muon
  lr: 0.06
  lr_batches: 1500
  warm_up: 30
  cool_down: 0.7
frames:
  views: 2
augment:
  speeds: [0.85, 0.92, 1, 1.08, 1.15]
  volume_range: [0.25, 1.5]
  margins: 0.6
  coloured_noise: 0.6
  reverberation: 0.3
  equaliser: 0.5
  telephone: 0.15
  time_warp: 0
  mask_share: 0
data:
  min_seconds: 0.2
  max_seconds: 30
batch_seconds: 30
max_duration: 36  # a step, slowed to 0.85
max_steps: 3600
validate_every: 100000  # so only at the end, because it runs the whole encoder
save_every: 500
keep_last: 1
average: 1
