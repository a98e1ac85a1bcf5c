"""Ranked lists of items with their reasons, for batches of histories."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.engine.threads import parallel_map, spans_by_work
from dyadica.models.ranking.base import Learned, Popular, Ranker, strengths

REASONS, LEAST_REASON = 3, 0.1  # a reason weighs at least this share of the strongest


class Listed(NamedTuple):
    """One entry for each recommendation, by row and then best first."""

    rows: np.ndarray
    items: np.ndarray
    scores: np.ndarray
    reasons: np.ndarray  # past items, strongest first, padded with -1
    fallback: np.ndarray


def strongest(parts: Sparse, n: int) -> np.ndarray:
    """The columns of each row's n largest positive values. No row may be empty."""
    values, starts, found = parts.data.copy(), parts.indptr[:-1], np.full((parts.shape[0], n), -1)
    bar = np.zeros(len(starts), np.float32)
    for place in range(n):
        best = np.maximum.reduceat(values, starts)
        matches = np.flatnonzero(values == parts.by_entry(best))
        at = matches[np.searchsorted(matches, starts)]
        found[:, place], values[at] = np.where(best > bar, parts.indices[at], -1), 0
        bar = np.maximum(bar, LEAST_REASON * best)
    return found


@dataclass(frozen=True)
class Lister:
    ranker: Ranker
    learned: Learned
    popularity: np.ndarray
    n: int
    allowed: np.ndarray | None = None
    reasons: int = REASONS
    damp: float = 0.0  # scores are divided by popularity, relative to the average, to this power

    @cached_property
    def _damped(self) -> Learned:
        if not self.damp:
            return self.learned
        relative = self.popularity * len(self.popularity)
        relative = np.maximum(relative, relative[relative > 0].min(initial=1))
        gains = (relative**-self.damp).astype(np.float32)
        damped = {"H": self.learned["H"] * gains[:, None]}
        if (S := self.learned.get("S")) is not None:
            damped["S"] = S.with_values(S.data * gains[S.indices])
        return damped

    def ranked(
        self, histories: Sparse, seen: Sparse | None, W: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Items and scores as `top_n` gives them; and the rows that got the most popular items."""
        blank = (histories.row_lengths == 0) | ~W.any(axis=1)
        items, scores = self.ranker.rank(histories, W, self._damped, self.n, seen, self.allowed)
        if blank.any():
            at, baseline = np.flatnonzero(blank), {"H": self.popularity[:, None]}
            ones = np.ones((len(at), 1), np.float32)
            items[at], scores[at] = Popular().rank(
                histories[at], ones, baseline, self.n, seen and seen[at], self.allowed
            )
        return items, scores, blank

    def lists(self, counts: Sparse, seen: Sparse | None, W: np.ndarray | None = None) -> Listed:
        histories = strengths(counts)
        W = self.ranker.embed(histories, self.learned) if W is None else W
        items, scores, blank = self.ranked(histories, seen, W)
        rows, places = np.nonzero(items >= 0)
        items, reasons = items[rows, places], np.full((len(rows), self.reasons), -1)
        explained = np.flatnonzero(~blank[rows]) if self.reasons else rows[:0]

        def explain(span: tuple[int, int]) -> None:
            at = explained[slice(*span)]
            history = histories[rows[at]]
            parts = self.ranker.contributions(history, W[rows[at]], items[at], self.learned)
            reasons[at] = strongest(history.with_values(parts), self.reasons)

        if len(explained):
            work = np.concatenate([[0], np.cumsum(histories.row_lengths[rows[explained]] + 8)])
            parallel_map(explain, spans_by_work(work, 24))
        return Listed(rows, items, scores[rows, places], reasons, blank[rows])
