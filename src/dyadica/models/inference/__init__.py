"""Intervals and tests for how topics vary with what else is known of the documents."""
