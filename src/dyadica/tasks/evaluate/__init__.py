"""How good the models are on your data. Each function returns one row for each model."""

from dyadica.tasks.evaluate.documents import cluster, search, topics
from dyadica.tasks.evaluate.interactions import predict, recommend

__all__ = ["cluster", "predict", "recommend", "search", "topics"]
