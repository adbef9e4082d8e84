# What zipa finetune starts from. It sets the model, the rate and the number of steps from the model and the data.
loss:
  consistency: 0
  warm_up: 0
optimiser:
  warm_up: 20
  cool_down: 0.6
augment:
  speeds: [0.9, 1, 1.1]
  time_warp: 0
  frequency_mask_bins: 12
  time_mask_frames: 15
  time_mask_share: 0.15
data:
  min_seconds: 0.2
  max_seconds: 30
batch_seconds: 36
max_duration: 40  # a step, slowed to 0.9
max_steps: 200
log_every: 20
validate_every: 100
save_every: 100
keep_last: 1
average: 1
