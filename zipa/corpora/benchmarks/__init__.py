"""Readers of the papers' evaluation sets."""
