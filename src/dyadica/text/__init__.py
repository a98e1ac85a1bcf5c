"""Text to counts. Nothing here needs Polars."""
