"""Made-up words spoken by espeak-ng, for the phones and syllable shapes that recorded corpora lack."""
