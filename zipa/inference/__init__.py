"""The recogniser, and decoding of whole data sets."""
