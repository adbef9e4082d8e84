# One of five objectives on the same encoder, with the same audio.
base: xeus-tiny
