# cr-ctc-tiny's encoder with a transducer. It stays at 50 Hz: the search writes one token a frame at most, and a
# phone can take several tokens.
base: cr-ctc-tiny
model:
  ctc: false
  transducer:
    decoder_dim: 64
    joiner_dim: 128
loss:
  ctc: 0.2  # for joint training, with model.ctc=true
  consistency: 0
  warm_up: 300
max_steps: 2000
