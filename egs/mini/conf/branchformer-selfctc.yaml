base: branchformer-interctc.yaml
model:
  intermediate:
    conditioning: true
