"""Readers of public corpora to train on."""
