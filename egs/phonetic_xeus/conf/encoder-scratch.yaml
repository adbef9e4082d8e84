# No pretraining. The schedule is our choice.
base: selfctc.yaml
pretrained: null
optimiser:
  lr: 3.0e-4
  warm_up: 4000
  hold: 12000
  decay: 24000
