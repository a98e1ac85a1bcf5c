"""Recommendations, related items and predicted ratings."""
