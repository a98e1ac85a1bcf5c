"""Models of ratings, where an absent entry is unknown."""
