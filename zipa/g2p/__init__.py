"""Grapheme-to-phoneme conversion: from written text to IPA."""
