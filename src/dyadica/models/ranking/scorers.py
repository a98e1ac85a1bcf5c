"""The two forms that a fitted ranker takes: item factors, or a table of neighbours.

Either way a score is a sum over the history, whose largest terms are the reasons.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol, Self

import numpy as np

from dyadica.engine.devices import Device
from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import Ranked, top_n
from dyadica.engine.sums import falling_order, largest_terms, top_sums
from dyadica.engine.threads import parallel_map, spans_by_work


class Profiles(NamedTuple):
    """What a ranker makes of some histories: weights of past items, and factors."""

    weights: Sparse
    W: np.ndarray

    @classmethod
    def blank(cls, items: int) -> "Profiles":
        """Of one visitor, of whom nothing is known."""
        return cls(Sparse.blank((1, items)), np.zeros((1, 1), np.float32))

    def are_blank(self) -> np.ndarray:
        """Marks those of whom nothing is known."""
        if len(self.W) == 1:
            return np.array([not (self.weights.nnz and np.count_nonzero(self.W))])
        return (self.weights.row_lengths == 0) | ~self.W.any(axis=1)

    def at(self, rows: np.ndarray) -> "Profiles":
        return Profiles(self.weights[rows], self.W[rows])


class Terms(NamedTuple):
    """For each place of each list, the past items that add most to its score, and what they add."""

    items: np.ndarray
    parts: np.ndarray

    @classmethod
    def blank(cls, lists: np.ndarray, count: int) -> "Terms":
        shape = *lists.shape, count
        return cls(np.full(shape, -1, np.int32), np.zeros(shape, np.float32))


class Scorer(Protocol):
    def best(
        self, profiles: Profiles, n: int, exclude: Sparse | None, allowed: np.ndarray | None
    ) -> Ranked: ...

    def terms(self, profiles: Profiles, lists: np.ndarray, count: int) -> Terms: ...

    def scaled(self, gains: np.ndarray) -> Self:
        """With each item's score multiplied."""

    def without_history(self, items: np.ndarray) -> np.ndarray:
        """The part of these items' scores that everyone gets."""


@dataclass(frozen=True)
class NeighbourScorer:
    """offsets + gains * (x S). S has `channels` consecutive rows for each item."""

    S: Sparse
    offsets: np.ndarray
    gains: np.ndarray

    @classmethod
    def of_offsets(cls, offsets: np.ndarray, S: Sparse | None = None) -> Self:
        return cls(S or Sparse.blank((0, len(offsets))), offsets, np.ones_like(offsets))

    @property
    def channels(self) -> int:
        return self.S.shape[0] // self.S.shape[1]

    @cached_property
    def _order(self) -> np.ndarray:
        return falling_order(self.offsets)

    def best(
        self, profiles: Profiles, n: int, exclude: Sparse | None, allowed: np.ndarray | None
    ) -> Ranked:
        x = profiles.weights if self.channels else Sparse.blank((len(profiles.W), 0))
        return top_sums(x, self.S, (self.offsets, self.gains), self._order, n, exclude, allowed)

    def terms(self, profiles: Profiles, lists: np.ndarray, count: int) -> Terms:
        if not self.channels:
            return Terms.blank(lists, count)
        items, parts = largest_terms(profiles.weights, self.S, self.channels, lists, count)
        return Terms(items, parts * self.gains.take(lists)[:, :, None])

    def scaled(self, gains: np.ndarray) -> Self:
        return replace(self, offsets=self.offsets * gains, gains=self.gains * gains)

    def without_history(self, items: np.ndarray) -> np.ndarray:
        return self.offsets.take(items)


def _largest(parts: Sparse, count: int) -> Terms:
    """Of each row's positive values. No row may be empty."""
    values, starts = parts.data.copy(), parts.indptr[:-1]
    found = Terms.blank(starts, count)
    for place in range(count):
        best = np.maximum.reduceat(values, starts)
        matches = np.flatnonzero(values == parts.by_entry(best))
        at = matches[np.searchsorted(matches, starts)]
        found.items[:, place] = np.where(best > 0, parts.indices[at], -1)
        found.parts[:, place] = best.clip(0)
        values[at] = 0
    return found


@dataclass(frozen=True)
class FactorScorer:
    """w H'. `shares` gives each entry's part of w'h, from rows of x, of w and of h."""

    H: np.ndarray
    shares: Callable[[Sparse, np.ndarray, np.ndarray], np.ndarray]
    device: Device = "cpu"

    def best(
        self, profiles: Profiles, n: int, exclude: Sparse | None, allowed: np.ndarray | None
    ) -> Ranked:
        return top_n(profiles.W, self.H, n, exclude, allowed=allowed, device=self.device)

    def terms(self, profiles: Profiles, lists: np.ndarray, count: int) -> Terms:
        x, found = profiles.weights, Terms.blank(lists, count)
        rows, places = np.nonzero((lists >= 0) & (x.row_lengths > 0)[:, None])

        def explain(span: tuple[int, int]) -> None:
            at = rows[slice(*span)], places[slice(*span)]
            history = x[at[0]]
            parts = self.shares(history, profiles.W[at[0]], self.H[lists[at]])
            found.items[at], found.parts[at] = _largest(history.with_values(parts), count)

        if len(rows):
            work = np.concatenate([[0], np.cumsum(x.row_lengths[rows] + 8)])
            parallel_map(explain, spans_by_work(work, 24))
        return found

    def scaled(self, gains: np.ndarray) -> Self:
        return replace(self, H=self.H * gains[:, None])

    def without_history(self, items: np.ndarray) -> np.ndarray:
        return np.zeros(items.shape, np.float32)
