# A brief fine-tuning with self-conditioned CTC. It needs the extra `transformers`, and downloads 380 MB.
base: xeus-selfctc
pretrained: facebook/wav2vec2-base-960h
model:
  intermediate:
    after: [4, 8]
optimiser:
  lr: 2.0e-3
  encoder_scale: 0.05
  front_end_scale: 0
  warm_up: 20
  hold: 130
  decay: 250
data:
  min_seconds: 0.3
batch_seconds: 12
max_duration: 12
max_steps: 400
log_every: 20
validate_every: 400
save_every: 200
keep_last: 1
average: 1
