"""Spectral clustering of documents, on the graph of each one's nearest neighbours."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.messages import check_integer, check_number
from dyadica.models.clustering import spectral
from dyadica.schema import Array, Layout


@dataclass(frozen=True, kw_only=True)
class GraphCut:
    """The first five settings say how the task finds neighbours, as for `search`."""

    # A graph has no place for new rows, so they go to the nearest centre.
    learns: ClassVar[Layout] = {"themes": Array("k theme_rank"), "theme_share": Array("k")}

    by: str = "blend"
    similarity: str = "cosine"
    weighting: str = "tfidf"
    sigma: float | None = None
    n_topics: int | None = None
    n_neighbors: int = 15
    regularization: float = 0.3
    n_init: int = 10

    def __post_init__(self) -> None:
        check_number("regularization", self.regularization)
        check_integer("n_neighbors", self.n_neighbors)
        check_integer("n_init", self.n_init)
        if self.n_topics is not None:
            check_integer("n_topics", self.n_topics)

    def labels(self, neighbours: Sparse, k: int, seed: int) -> np.ndarray:
        graph = spectral.undirected(neighbours)
        return spectral.spectral_labels(graph, k, seed, self.n_init, self.regularization)
