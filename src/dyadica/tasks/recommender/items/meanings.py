"""What the items' titles and descriptions mean, by a pretrained encoder."""

from typing import Self

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.engine.weighting import weighted
from dyadica.schema import Array, Component, Matrix, private, public
from dyadica.tasks.base import needed
from dyadica.text.encoders.source import EncoderSource

WEIGHT = 0.7  # beside all of an item's other features together


class Meanings(Component):
    """Items that read the same share a text. Only an update or an evaluation needs any of this."""

    source: EncoderSource = public()
    digests: np.ndarray | None = private(Array("texts", "uint64"))  # in rising order
    embeddings: np.ndarray | None = private(Array("texts dimensions", "int8"))
    nearest: Sparse | None = private(Matrix("texts texts", least=0))
    text_of: np.ndarray | None = private(Array("items", "int32", least=-1, below="texts"))

    @classmethod
    def blank(cls, source: EncoderSource) -> Self:
        """With no text encoded yet."""
        return cls(source, None, None, None, None)

    def added_to(self, features: Sparse | None) -> Sparse:
        """With a further column for each text: items that lie near the same texts are alike."""
        own = needed(self.nearest)[needed(self.text_of)]
        if features is None:
            return own
        return weighted(features.beside(own.with_values(own.data * WEIGHT)), None, damp=False)

    def without_others(self, features: Sparse, kept: np.ndarray) -> Sparse:
        """These rows of what `added_to` gave, with no trace of other items' texts."""
        texts = len(needed(self.digests))
        is_shown = np.append(
            np.ones(features.shape[1] - texts, bool),
            np.isin(np.arange(texts), needed(self.text_of)[kept]),
        )
        rows = features[kept]
        return weighted(rows.where(is_shown[rows.indices]), None, damp=False)
