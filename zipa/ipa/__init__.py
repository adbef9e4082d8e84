"""The alphabet: normalising, segmenting, token lists and conversion from text."""
