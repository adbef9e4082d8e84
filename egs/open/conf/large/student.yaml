base: ../student.yaml
max_steps: 9000
