# ZIPA-CR-large with what won in plus-tiny: self-conditioning, Muon's steps and a cool-down. Untried at this size.
base: cr-ctc-large
model:
  intermediate:
    after: [2, 4]
    conditioning: true
optimiser:
  kind: scaled-muon
  cool_down: 0.6
