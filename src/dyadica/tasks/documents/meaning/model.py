"""A fitted model of meaning: from a text to its embedding, and from that to its groups."""

from typing import Any, Self

import numpy as np
import polars as pl

from dyadica.engine import dense
from dyadica.messages import InputError, counted
from dyadica.models.clustering.classifier import with_ones
from dyadica.models.clustering.confidence import softmax
from dyadica.models.clustering.points import unit_rows
from dyadica.schema import Array, Component, Sizes, factors, private, public
from dyadica.tasks.documents.meaning.space import MeaningSpace, Views
from dyadica.tasks.documents.store import as_strings
from dyadica.tasks.origin import LEAST_SHARING
from dyadica.text.encoders.embedder import Embedder
from dyadica.text.encoders.embeddings import in_steps
from dyadica.text.encoders.source import EncoderSource
from dyadica.text.vocabulary import Vocabulary

NAME = "meaning"  # in place of a model's
# The classifier all but reproduces hard labels. This leaves room for a second subject.
SOFTENING = 0.6


class Meaning(Component):
    embedder: Embedder | None = public()  # None if the vectors are the user's own
    is_given: bool = public()  # whether they are
    space: MeaningSpace = public()
    classifier: np.ndarray = public(factors("meaning_features k"))
    centres: np.ndarray = public(factors("dimensions k"))  # of length 1, from the space's centre
    masses: np.ndarray = public(Array("k", least=0))  # how many texts each group's words rest on
    embeddings: np.ndarray | None = private(Array("rows dimensions", "int8"))

    def is_consistent(self, sizes: Sizes) -> bool:
        can_embed = self.is_given or self.embedder is not None
        return can_embed and sizes["meaning_features"] == sizes["meaning_rank"] + 1

    @property
    def description(self) -> str:
        if self.embedder is None:
            return f"your own, of {len(self.space.centre)} numbers"
        how = "estimated from words" if self.embedder.lexicon else "every text"
        return f"{self.embedder.source.description} ({'your own' if self.is_given else how})"

    def renumbered(self, order: np.ndarray) -> Self:
        return self.replaced(
            classifier=np.ascontiguousarray(self.classifier[:, order]),
            centres=np.ascontiguousarray(self.centres[:, order]),
            masses=self.masses[order],
        )

    def with_encoder(self, choice: Any) -> Self:
        """With the same encoder, as the user now names it."""
        if (embedder := self.embedder) is None:
            raise InputError("This model was fitted to your own vectors, and has no encoder.")
        source = EncoderSource.chosen(choice, embedder.source)
        return self.replaced(embedder=embedder.replaced(source=source))

    def check_anonymous(self, group: str) -> None:
        """The centre of one or two texts is nearly their embedding, and so tells what they say."""
        if lone := np.count_nonzero((self.masses > 0) & (self.masses.round() < LEAST_SHARING)):
            raise InputError(
                f"Even without its data, this model would show what some texts say: it has "
                f"{counted(int(lone), group)} of under {LEAST_SHARING} texts. Fit a smaller k."
            )

    def embed(self, texts: pl.Series | None, vocabulary: Vocabulary, verbose: bool) -> np.ndarray:
        """New documents' embeddings."""
        from dyadica.text.encoders.encoding import resumable
        from dyadica.text.repeats import digests_of

        if self.embedder is None:
            raise InputError(
                "This model was fitted to your own vectors, so new documents need theirs: "
                "--vectors (vectors= in Python)."
            )
        strings = as_strings(texts)
        with resumable(self.embedder.source, digests_of(strings), verbose) as encoding:
            return self.embedder.embeddings(strings, vocabulary, encoding)

    def mixtures(self, views: Views) -> np.ndarray:
        """Rows that sum to 1; zeros for a text that has no embedding."""

        def weigh(part: Views) -> np.ndarray:
            scores = with_ones(self.space.points(part)) @ self.classifier
            return softmax(np.float32(SOFTENING) * scores) * part.placed[:, None]

        return in_steps(lambda rows: weigh(views.of_rows(rows)), len(views.embeddings))

    def fit_scores(self, embeddings: np.ndarray) -> np.ndarray:
        """Each text's cosine with the nearest group."""

        def score(rows: slice) -> np.ndarray:
            return (self.space.meanings(embeddings[rows]) @ self.centres).max(axis=1).clip(0)

        return in_steps(score, len(embeddings))

    def closeness(self, embeddings: np.ndarray, groups: np.ndarray, k: int) -> np.ndarray:
        """Each text's cosine with the mean of its own group, or 0 if that is -1."""

        def totals(rows: np.ndarray, own: np.ndarray) -> np.ndarray:
            return (own[:, None] == range(k)).astype(np.float32).T @ self.space.meanings(rows)

        means = unit_rows(dense.by_rows(totals, embeddings, groups))

        def cosines(rows: slice) -> np.ndarray:
            return np.vecdot(self.space.meanings(embeddings[rows]), means[groups[rows]])

        return in_steps(cosines, len(embeddings)) * (groups >= 0)
