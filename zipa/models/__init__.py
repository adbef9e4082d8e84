"""Encoders, heads, and their files on disk."""
