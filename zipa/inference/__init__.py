"""The recogniser, its engines and exports, and the jobs that it does."""
