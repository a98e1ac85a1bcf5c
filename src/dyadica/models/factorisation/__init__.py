"""Models that approximate a matrix by a product of two thin ones."""
