# Joint CTC and attention. The size of the decoder is our choice.
base: xeus-selfctc
model:
  intermediate: null
  decoder:
    layers: 4
