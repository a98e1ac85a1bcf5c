"""How well a text fits its best group, and the bar below which it fits none."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dyadica.engine import dense
from dyadica.engine.matrix import TINY, Sparse
from dyadica.engine.operations import nearest
from dyadica.engine.weighting import row_sums

ANY_WORD_RATE = 1e-4  # how often a word turns up in a text on any subject
RARE_SHARE = 0.005  # of the fitted texts, those that may fall below the bar
# New texts score below those that were fitted, and more so against a mean of their members.
MARGIN, MARGIN_FOR_MEANS = 0.9, 0.8
HIGHEST_BAR = 0.45


@dataclass(frozen=True)
class Profiles:
    """Terms x groups, of any scale: topics, clusters or the texts of a label."""

    H: np.ndarray

    @cached_property
    def _rates(self) -> np.ndarray:
        H = self.H.clip(0)
        return np.ascontiguousarray(H / (dense.column_sums(H) + TINY), np.float32)

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray]:
        return np.sqrt(self._rates), np.log1p(self._rates / np.float32(ANY_WORD_RATE))

    def fit_scores(self, counts: Sparse, tf_idf: Sparse, lengths: np.ndarray | None) -> np.ndarray:
        """For each text, 0 or more. `lengths` counts its words, with those that are no terms.

        It is the geometric mean of two measures, in which unknown words count against a text: the
        cosine with the nearest group, which serves long texts best, and the evidence for the
        likeliest group in the average word, which serves short ones.
        """
        directions, evidence = self._tables
        known = row_sums(counts)
        words = (known if lengths is None else np.maximum(lengths, known)).clip(1)
        cosines = nearest(tf_idf, directions)[1] * np.sqrt(known / words)
        return np.sqrt(cosines * nearest(counts, evidence)[1] / words).astype(np.float32)


@dataclass(frozen=True)
class Yardstick:
    """A text's `fit` is its score over the `typical` one. Below `least`, it fits no group."""

    typical: float
    least: float

    @classmethod
    def of(cls, scores: np.ndarray, least: float | None = None, margin: float = MARGIN) -> Self:
        """From the scores of texts that belong. By default, few such texts fall below the bar."""
        scores = scores[scores > 0] if scores.any() else np.ones(1)
        typical = float(np.median(scores))
        if least is None:
            least = min(HIGHEST_BAR, margin * float(np.quantile(scores, RARE_SHARE)) / typical)
        return cls(typical, round(least, 3))

    def fits(self, scores: np.ndarray) -> np.ndarray:
        return scores / np.float32(self.typical + TINY)
