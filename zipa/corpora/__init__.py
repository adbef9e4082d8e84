"""One reader for each corpus, and the preparation that turns what they yield into Lhotse Shar."""
