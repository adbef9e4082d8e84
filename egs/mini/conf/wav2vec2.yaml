# A brief fine-tuning with self-conditioned CTC. It needs the extra `transformers`, and downloads 380 MB.
base: xeus-selfctc
pretrained: facebook/wav2vec2-base-960h
model:
  intermediate:
    after: [4, 8]
optimiser:
  lr: 4.0e-3
  encoder_scale: 0.01
  freeze_encoder: 120  # a new head's first gradients would make the encoder collapse to blanks
  front_end_scale: 0
  freeze_pretrained_front_end: false  # the projection learns
  adam_beta2: 0.98
  warm_up: 10
  hold: 190
  decay: 100
data:
  min_seconds: 0.3
  max_seconds: 12  # a step's length
batch_seconds: 12
max_duration: 12
schedule_by: audio
max_steps: 360
log_every: 20
validate_every: 400
save_every: 400
keep_last: 1
average: 1
formerly:  # kept by runs that 0.3.0 or earlier began
  data.max_seconds: 20
