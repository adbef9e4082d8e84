base: encoder-mms-300m.yaml
pretrained: facebook/mms-1b
