# ZIPA-CR-small with what won in plus-tiny: self-conditioning, Muon's steps and a cool-down. Untried at this size.
base: cr-ctc-small
model:
  intermediate:
    after: [2, 4]
    conditioning: true
optimiser:
  kind: scaled-muon
  cool_down: 0.6
