"""The interface of a ranking model, and the popularity baseline.

A model scores items for a history x either as w H', where w is worked out from x and H holds item
factors, or as h + x S, where S is a sparse matrix of neighbours and h is H's one column.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar

import numpy as np

from dyadica.engine import dense
from dyadica.engine.devices import Device
from dyadica.engine.matrix import Array, Sparse
from dyadica.engine.weighting import weighted
from dyadica.models.ranking.blend.room import Room
from dyadica.models.ranking.scorers import FactorScorer, NeighbourScorer, Profiles, Scorer
from dyadica.models.ranking.timeline import Activity, Timeline
from dyadica.schema import Layout, Sizes, factors

Learned = Mapping[str, Array]  # arrays and sparse matrices by name: "H", perhaps "S", and others


def strengths(counts: Sparse) -> Sparse:
    """The tenth purchase of an item says less than the first."""
    return weighted(counts, None, damp=True, unit_rows=False)


def item_totals(counts: Sparse) -> np.ndarray:
    return np.bincount(counts.indices, counts.data, counts.shape[1])


def shares_of(totals: np.ndarray) -> np.ndarray:
    return (totals / max(totals.sum(), 1e-30)).astype(np.float32)


def popularity(counts: Sparse) -> np.ndarray:
    """Each item's share of all purchases."""
    return shares_of(item_totals(counts))


@dataclass
class FitContext:
    """What a fit is told beside the data."""

    seed: int = 0
    verbose: bool = False
    start: np.ndarray | None = None  # item factors to start from, for a model with tastes
    timeline: Activity | None = None  # the events: a `Timeline`, unless the counts are in shards
    features: Sparse | None = None  # items x what is written of them, in rows of length 1
    plain_features: Sparse | None = None  # the same without any encoder's part
    untried: np.ndarray | None = None  # marks the items that only a catalogue has
    room: Room = field(default_factory=Room)  # the memory that it may take
    cache: dict[object, Array] = field(default_factory=dict)  # work shared by fits to one matrix


@dataclass(frozen=True, kw_only=True)
class Ranker(ABC):
    """A subclass's fields are its settings. It holds no data: `fit` returns what it learns."""

    # What `fit` returns, for a model file. The axes are "items", "k", and any of its own.
    learns: ClassVar[Layout] = {"H": factors("items k")}
    portable: ClassVar[bool] = False  # whether it can be fitted from disk or on a cluster
    has_tastes: ClassVar[bool] = False  # whether the columns of H can be read
    reads_events: ClassVar[bool] = False  # whether it needs the context's timeline and features

    @abstractmethod
    def fit(self, counts: Sparse, context: FitContext) -> Learned:
        """Learn "H" and perhaps "S" from users x items counts."""

    def embed(self, histories: Sparse, learned: Learned) -> np.ndarray:
        """w for each row of strengths. By default it is 1, and H is one score for each item."""
        return dense.full((histories.shape[0], 1), 1, histories)

    def factor_terms(
        self, histories: Sparse, W: np.ndarray, h: np.ndarray, learned: Learned
    ) -> np.ndarray:
        """Each entry's part of its row's w'h, for the reasons."""
        return np.zeros(histories.nnz, np.float32)

    @property
    def runs_on(self) -> Device:
        return "cpu"

    def profiles(
        self, counts: Sparse, learned: Learned, timeline: Timeline | None, cart: bool = False
    ) -> Profiles:
        """A model that `reads_events` has the users' timeline, whose last visit may be a `cart`."""
        histories = strengths(counts)
        return Profiles(histories, self.embed(histories, learned))

    def scorer(self, learned: Learned, repeat: bool = False) -> Scorer:
        """`repeat` says that what users have had may be listed."""
        if "S" in learned:
            return NeighbourScorer.of_offsets(learned["H"][:, 0], learned["S"])
        return FactorScorer(learned["H"], partial(self.factor_terms, learned=learned), self.runs_on)

    def sizes_agree(self, sizes: Sizes) -> bool:
        """What a file's axes must satisfy beyond `learns`."""
        return True


@dataclass(frozen=True, kw_only=True)
class Popular(Ranker):
    def fit(self, counts: Sparse, context: FitContext) -> Learned:
        return {"H": popularity(counts)[:, None]}

    def scorer(self, learned: Learned, repeat: bool = False) -> Scorer:
        return NeighbourScorer.of_offsets(learned["H"][:, 0])
