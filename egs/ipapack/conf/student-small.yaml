# ZIPA-CR-NS-small. The rate is that of Eden with a base of 0.015, resumed at batch 500,000.
base: cr-ctc-small
optimiser:
  lr: 0.0018
  lr_batches: 500000
pseudo_weight: 0.5
max_hours: 27778  # 200,000 batches
