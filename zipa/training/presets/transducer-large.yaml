# ZIPA-T-large (arXiv 2505.23170): 302 M parameters.
base: cr-ctc-large
model:
  encoder:
    output_downsampling: 2
  ctc: false
  transducer:
    decoder_dim: 1024
    joiner_dim: 1024
loss:
  ctc: 0.2  # for joint training, with model.ctc=true
  consistency: 0
augment:  # Lhotse's usual masks; CR-CTC has twice as many
  time_masks: 10
  time_mask_share: 0.15
  speeds: [0.9, 1, 1.1]
batch_seconds: 1200  # 600 s on each of two GPUs
max_duration: 680  # the larger half of a step, slowed to 0.9
formerly:  # kept by runs that 0.3.0 or earlier began
  augment.speeds: [1]
  max_hours: 166667
