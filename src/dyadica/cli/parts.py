"""The command that finds parts in pictures and tables."""
