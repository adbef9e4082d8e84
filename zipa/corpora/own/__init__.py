"""Readers of formats in which users keep corpora of their own."""
