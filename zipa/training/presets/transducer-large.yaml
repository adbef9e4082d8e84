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
batch_seconds: 1200  # 600 s on each of two GPUs
max_duration: 600
max_hours: 166667  # 500,000 batches
