# Settings here override the preset; docs/training.md lists them.
base: whisper-head
