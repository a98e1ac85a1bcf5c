"""dyadica finds the hidden factors in two-sided data: topics, tastes and parts."""

import lazy_loader

__version__ = "0.1.0"

# The names are those in __init__.pyi. Each loads on first use, so that the command line starts
# quickly and the matrix estimators work where Polars is not installed.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
