# Intermediate CTC.
base: xeus-selfctc
model:
  intermediate:
    conditioning: false
