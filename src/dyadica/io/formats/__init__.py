"""File formats that a library parses, each brought to a table, a matrix or a graph."""
