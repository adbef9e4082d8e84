base: branchformer-ctc.yaml
model:
  intermediate:
    after: [2, 3]
