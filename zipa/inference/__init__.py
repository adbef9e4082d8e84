"""From audio to timed phones, one way: read, chunk, batch, encode, search, stitch, write."""
