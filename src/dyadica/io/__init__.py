"""Files in, labelled sparse matrices out; and the model file."""
