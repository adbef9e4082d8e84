base: selfctc.yaml
data:
  multilingual_share: 0.3
