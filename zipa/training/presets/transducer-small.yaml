# ZIPA-T-small (arXiv 2505.23170): 65 M parameters.
base: cr-ctc-small
model:
  encoder:
    output_downsampling: 2
  ctc: false
  transducer:
    decoder_dim: 512
    joiner_dim: 512
loss:
  ctc: 0.2  # for joint training, with model.ctc=true
  consistency: 0
augment:  # Lhotse's usual masks; CR-CTC has twice as many
  time_masks: 10
  time_mask_share: 0.15
  speeds: [0.9, 1, 1.1]
batch_seconds: 800
max_duration: 890  # 800 s, slowed to 0.9
formerly:  # kept by runs that 0.3.0 or earlier began
  augment.speeds: [1]
  max_hours: 111111
