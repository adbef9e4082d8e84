base: ../control.yaml
max_steps: 18000
