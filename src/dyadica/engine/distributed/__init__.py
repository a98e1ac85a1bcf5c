"""Blocks that do not lie in this process's memory: in Dask's workers, or on disk."""
