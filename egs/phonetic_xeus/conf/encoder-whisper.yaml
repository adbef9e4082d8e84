# Whisper's medium encoder has about as many parameters as MMS-300M, and as many layers.
base: encoder-mms-300m.yaml
pretrained: openai/whisper-medium
