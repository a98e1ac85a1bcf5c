"""Models that rank items for a history. An absent entry means zero."""
