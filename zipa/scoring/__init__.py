"""Edit distances between transcripts, and reports of them."""
