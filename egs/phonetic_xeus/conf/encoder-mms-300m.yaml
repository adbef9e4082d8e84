base: selfctc.yaml
pretrained: facebook/mms-300m
