"""Text formats that people and other tools read and write."""
