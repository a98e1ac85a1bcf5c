"""The one blend: a weighted mean of the cosine of words and the cosine of themes."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dyadica.engine import dense
from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import product
from dyadica.models.similarity import Points
from dyadica.models.topics.topic_quality import unit_columns

THEME_SHARE = 0.3  # the rest is the words' own


class Centres(NamedTuple):
    """Groups of documents, as columns of any length."""

    words: np.ndarray
    themes: np.ndarray


@dataclass(frozen=True)
class Blend:
    """Some documents' tf-idf and their themes, both in rows of length 1."""

    words: Sparse
    themes: np.ndarray
    theme_share: float = THEME_SHARE

    @cached_property
    def points(self) -> Points:
        """Their products with each other are the blended cosines."""
        scales = (1 - self.theme_share) ** 0.5, self.theme_share**0.5
        return Points(self.words, self.themes, scales)

    def centres(self, weights: np.ndarray) -> Centres:
        """From each document's weight in each group."""
        return Centres(product(self.words.T, weights), dense.gram(self.themes, weights))

    def cosines(self, centres: Centres) -> np.ndarray:
        """Documents x groups."""
        words = product(self.words, np.ascontiguousarray(unit_columns(centres.words)))
        themes = dense.multiply(self.themes, unit_columns(centres.themes))
        return (1 - self.theme_share) * words + self.theme_share * themes
