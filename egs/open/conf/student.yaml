# A small Zipformer, from nothing. A step has 30 s of labelled speech, and 30 s that the teacher has labelled.
base: plus-tiny
loss:
  consistency: 0  # it doubles the cost of a step, and this run hears its data only a few times
augment:
  speeds: [0.85, 0.92, 1, 1.08, 1.15]
  margins: 0.6
  coloured_noise: 0.6
  reverberation: 0.3
  equaliser: 0.5
  telephone: 0.15
  start: 300
  start_epochs: 0
  time_warp: 0
  time_mask_share: 0.1
data:
  min_seconds: 0.2
pseudo_weight: 1
max_duration: 36  # a step, slowed to 0.85
max_minutes: null
max_steps: 1800
validate_every: 100000
