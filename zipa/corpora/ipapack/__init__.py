"""IPAPack++ as it is released: Lhotse Shar, which is used where it lies."""
