"""One file a model: its objective in the docstring, then its solver."""
