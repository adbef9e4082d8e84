base: selfctc.yaml
pretrained: facebook/mms-1b
