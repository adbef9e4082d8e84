# ZIPA-CR-NS-small. Its teacher's schedule goes on from step 500,000, where the rate is 0.0043.
base: cr-ctc-small
optimiser:
  batches_done: 500000
data:
  min_tokens: 5
  max_tokens: 512
  max_tokens_per_second: 45  # 90% of the frames
  max_pseudo_tokens_per_second: 42.5  # 85%
pseudo_weight: 0.5
max_steps: 200000
formerly:  # kept by runs that 0.3.0 or earlier began
  optimiser.lr: 0.0018
  optimiser.lr_batches: 500000
  optimiser.batches_done: 0
  data.min_tokens: 1
  data.max_tokens: null
  data.max_tokens_per_second: null
  data.max_pseudo_tokens_per_second: null
  max_steps: null
  max_hours: 27778
