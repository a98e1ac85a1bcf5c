"""Models that put each row in one group."""
