"""Documents as a model has coded them, which is all that the analyses see of the model."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.io.documents.vectors import Matched
from dyadica.messages import InputError, say, silenced
from dyadica.models.inference.sample import Sample
from dyadica.models.inference.shares import Estimate
from dyadica.models.inference.significance import LEVEL
from dyadica.tasks.documents.reading import counted_texts
from dyadica.tasks.documents.state import DocumentState

if TYPE_CHECKING:
    from dyadica.tasks.documents.task import DocumentTask

# Many people answer "too expensive" or "rude staff", and none of them copies another.
LEAST_TERMS_OF_COPY = 5


def originals_of(counts: Sparse, state: DocumentState) -> np.ndarray:
    """A number that copies share: texts with the same terms, whatever their links or numbers."""
    from dyadica.text.repeats import row_digests

    rows = np.arange(counts.shape[0])
    if "copies" in state.vocabulary.settings.keep:
        return rows
    long = np.flatnonzero(counts.row_lengths >= LEAST_TERMS_OF_COPY)
    _, first, places = np.unique(row_digests(counts)[long], return_index=True, return_inverse=True)
    rows[long] = long[first][places]
    return rows


def names_of(task: "DocumentTask", n: int = 3) -> pl.Series:
    """For each live group, its name or else its first words."""
    words = task.words(n).filter(pl.col(task.group).is_in(task.state.live.tolist()))
    words = words.sort(task.group)
    first = words["words"].list.join(", ").alias("name")
    return words["name"].fill_null(first) if "name" in words else first


def weights_for(
    task: "DocumentTask", texts: pl.Series | None, vectors: Matched | None = None
) -> np.ndarray:
    """Of these documents or the fitted ones. One that has no group has zeros."""
    applied = task.apply(None if texts is None else texts.to_list(), vectors=vectors)
    weights = applied["weights"].list.to_array(task.state.k).to_numpy()
    return np.where(applied[task.group].is_null().to_numpy()[:, None], 0, weights)


@dataclass(frozen=True)
class Coding:
    task: "DocumentTask"
    weights: np.ndarray  # documents x k
    counts: Sparse

    def __post_init__(self) -> None:
        if self.task.state.signed:
            raise InputError(
                "LSA has no mixtures, and so no shares to follow or compare. Choose another model."
            )

    @classmethod
    def of_fit(cls, task: "DocumentTask") -> Self:
        return cls(task, task.state.document_weights, task.state.document_counts)

    @classmethod
    def of_texts(cls, task: "DocumentTask", texts: pl.Series, vectors: Matched | None) -> Self:
        weights = weights_for(task, texts, vectors)
        with silenced():
            return cls(task, weights, counted_texts(texts, task.state.vocabulary).counts)

    @property
    def numbers(self) -> np.ndarray:
        return self.task.state.live

    @cached_property
    def _live_weights(self) -> np.ndarray:
        return (
            self.weights
            if len(self.numbers) == self.task.state.k
            else self.weights[:, self.numbers]
        )

    @cached_property
    def main(self) -> np.ndarray:
        """Each document's place among `numbers`, or -1."""
        places = self._live_weights.argmax(axis=1)
        return np.where(self._live_weights[np.arange(len(places)), places] > 0, places, -1)

    def rows_among(self, usable: np.ndarray) -> np.ndarray:
        """The marked documents that have a group."""
        rows = np.flatnonzero(usable & (self.main >= 0))
        if without := int(usable.sum()) - len(rows):
            say("without_topic_left_out", documents=without, group=self.task.group)
        if not len(rows):
            raise InputError(f"No document is left that has a {self.task.group}.")
        return rows

    def sample(self, rows: np.ndarray, strata: np.ndarray | None = None) -> Sample:
        """A document is shared among its topics, and wholly in its cluster."""
        if self.task.group == "cluster":
            weights = np.zeros((len(rows), len(self.numbers)), np.float32)
            weights[np.arange(len(rows)), self.main[rows]] = 1
        else:
            weights = self._live_weights.take(rows, axis=0)
            weights /= np.einsum("ij->i", weights)[:, None]
        originals = originals_of(self.counts, self.task.state)[rows]
        if copies := len(rows) - np.count_nonzero(np.bincount(originals)):
            say("copies_widen", copies=copies)
        return Sample(
            weights, np.zeros(len(rows), np.int64) if strata is None else strata, originals
        )

    def members(self, rows: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
        """Groups x topics: how many documents have each as their main one."""
        k = len(self.numbers)
        return np.bincount(groups * k + self.main[rows], minlength=n_groups * k).reshape(-1, k)


def interval_columns(name: str, estimate: Estimate, prefix: str = "") -> dict[str, pl.Series]:
    names = name, f"{prefix}low", f"{prefix}high"
    parts = (pl.Series(part.reshape(-1), nan_to_null=True) for part in estimate)
    return dict(zip(names, parts, strict=True))


def findings(direction: np.ndarray, p: np.ndarray, up: str, down: str) -> pl.Series:
    """A word where a corrected p-value is low enough, and null elsewhere."""
    places = np.where(p < LEVEL, (direction > 0) + 2 * (direction < 0), 0)
    return pl.Series([None, up, down], dtype=pl.String).gather(places.reshape(-1))
