base: branchformer-ctc.yaml
model:
  decoder:
    layers: 1
    dim: 96
    heads: 2
    dropout: 0
