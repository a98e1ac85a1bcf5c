"""Models of counts, and the measures that judge their topics."""
