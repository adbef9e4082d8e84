"""Making a plain model faster from outside.

Each function here takes a model and gives a twin of it: the same weights, run by other code. The model itself does not
change, so the two can be compared, and nothing here affects another model in the same process.
"""
