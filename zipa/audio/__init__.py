"""Decoding, resampling and filterbanks. A waveform is mono float32 in ±1, at `SAMPLE_RATE`."""

SAMPLE_RATE = 16_000
