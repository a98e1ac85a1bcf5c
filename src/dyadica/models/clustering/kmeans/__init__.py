"""k-means: a search for good centres on a sample, and Lloyd's iteration on all the rows."""

from dyadica.models.clustering.kmeans.solver import (
    NARROW,
    KMeansSolver,
    KMeansState,
    assign,
    centres_along,
)

__all__ = ["NARROW", "KMeansSolver", "KMeansState", "assign", "centres_along"]
