base: ../teacher.yaml
model:
  encoder:
    layers: 2
frames:
  views: 4
  budget_gb: 40
optimiser:
  lr_batches: 4000
max_steps: 18000
