"""Ranked lists of items with their reasons, for batches of histories."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import Ranked
from dyadica.models.ranking.scorers import Profiles, Scorer
from dyadica.models.ranking.variety import Variety

REASONS = 3
LEAST_REASON = 0.1  # a reason weighs at least this share of the strongest


class Listed(NamedTuple):
    """One entry for each recommendation, by row and then best first."""

    rows: np.ndarray
    items: np.ndarray
    scores: np.ndarray
    reasons: np.ndarray  # past items, strongest first, padded with -1
    impersonal: np.ndarray  # whether most of the score is what everyone gets
    fallback: np.ndarray


def damping(popularity: np.ndarray, power: float) -> np.ndarray:
    """Gains that divide scores by popularity, relative to the average, to this power."""
    relative = popularity * len(popularity)
    relative = np.maximum(relative, relative[relative > 0].min(initial=1))
    return (relative**-power).astype(np.float32)


@dataclass(frozen=True)
class Lister:
    scorer: Scorer
    fallback: Scorer  # for those of whom nothing is known
    n: int
    allowed: np.ndarray | None = None
    reasons: int = REASONS
    variety: Variety = field(default_factory=Variety)

    def _varied(
        self, scorer: Scorer, profiles: Profiles, exclude: Sparse | None, own: Sparse | None
    ) -> Ranked:
        def best(rows: np.ndarray | None, n: int) -> Ranked:
            if rows is None:
                return scorer.best(profiles, n, exclude, self.allowed)
            return scorer.best(profiles.at(rows), n, exclude and exclude[rows], self.allowed)

        items, scores = self.variety.lists(best, self.n, own)
        return items, scores

    def ranked(
        self, profiles: Profiles, exclude: Sparse | None, own: Sparse | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Items and scores as `top_n` gives them; and the rows that got the fallback.

        `own` holds the items that a row has had and may have again.
        """
        blank = profiles.are_blank()
        blanks = np.count_nonzero(blank)
        if blanks == len(blank):
            return *self._varied(self.fallback, profiles, exclude, None), blank
        items, scores = self._varied(self.scorer, profiles, exclude, own)
        if blanks:
            at = np.flatnonzero(blank)
            items[at], scores[at] = self._varied(
                self.fallback, profiles.at(at), exclude and exclude[at], None
            )
        return items, scores, blank

    def lists(
        self, profiles: Profiles, exclude: Sparse | None, own: Sparse | None = None
    ) -> Listed:
        lists, scores, blank = self.ranked(profiles, exclude, own)
        rows, places = (lists >= 0).nonzero()
        at = slice(None) if len(rows) == lists.size else rows * lists.shape[1] + places
        items, scores, fallback = lists.reshape(-1)[at], scores.reshape(-1)[at], blank[rows]
        fallbacks = np.count_nonzero(fallback)
        if self.reasons and fallbacks < len(rows):
            personal = np.where(blank[:, None], -1, lists) if fallbacks else lists
            terms = self.scorer.terms(profiles, personal, self.reasons)
            past = terms.items.reshape(-1, self.reasons)[at]
            parts = terms.parts.reshape(-1, self.reasons)[at]
            reasons = np.where(parts > LEAST_REASON * parts[:, :1], past, -1)
        else:
            reasons = np.full((len(rows), self.reasons), -1)
        shared = self.scorer.without_history(items)
        impersonal = fallback | ((shared > 0) & (shared + shared >= scores))
        return Listed(rows, items, scores, reasons, impersonal, fallback)
