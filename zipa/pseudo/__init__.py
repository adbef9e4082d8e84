"""Noisy student: labelling unlabelled speech with teachers, and keeping the labels on which they agree."""
