"""Recommendations, related items and predicted ratings."""

from dyadica.tasks.recommender.fitting import Recommender

__all__ = ["Recommender"]
