"""A learned blend of cheap signals, for what users take next."""
