"""Writing a model in the forms that other programs run."""
