# Intermediate CTC.
base: selfctc.yaml
model:
  intermediate:
    conditioning: false
