base: branchformer-interctc.yaml
model:
  intermediate:
    spelling_units: 128
