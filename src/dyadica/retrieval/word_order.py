"""Whether documents have a query's words in its order."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy import ndarray, uint64

from dyadica.engine.cpu.compiler import helper, kernel
from dyadica.retrieval.postings import LazyTexts, Postings
from dyadica.text.terms import stems_of
from dyadica.text.tokens import tokens_of
from dyadica.text.vocabulary import Vocabulary

ANYWHERE, NEARLY_IN_ORDER, IN_ORDER = range(3)
MOST_BETWEEN = 1  # words between two of the query's, for it to be nearly in order
# Once queries have read this share of the texts, all are read and kept, at four bytes a word.
SHARE_BEFORE_KEEPING = 0.1
DOCUMENTS_A_READ = 30  # what starting to read costs
MOST_BYTES_KEPT = 1 << 30  # of text
DOCUMENTS_AT_ONCE = 50_000


@helper
def _has(words: ndarray, query: ndarray, between: int, latest: ndarray) -> bool:
    """`latest[j]` is where the query's first j + 1 words were last seen to end."""
    matched = 0
    open_until = -1  # beyond which no match that has begun can go on
    for at in range(len(words)):
        word = words[uint64(at)]
        if word != query[0] and at > open_until:
            continue
        for j in range(min(matched, len(query) - 1), -1, -1):
            if query[j] == word and (j == 0 or at - latest[j - 1] <= between + 1):
                latest[j] = at
                open_until = at + between + 1
                matched = max(matched, j + 1)
        if matched == len(query):
            return True
    return False


@kernel
def _find_tiers(
    stream: ndarray,
    offsets: ndarray,
    documents: ndarray,
    query: ndarray,
    latest: ndarray,
    tiers: ndarray,
) -> None:
    for at in range(len(documents)):
        words = stream[offsets[documents[at]] : offsets[documents[at] + 1]]
        tiers[at] = ANYWHERE
        if _has(words, query, MOST_BETWEEN, latest):
            tiers[at] = IN_ORDER if _has(words, query, 0, latest) else NEARLY_IN_ORDER


class Sequences(NamedTuple):
    """Document i is the words numbered stream[offsets[i]:offsets[i + 1]]."""

    stream: ndarray
    offsets: ndarray

    def tiers(self, query: ndarray, documents: ndarray) -> ndarray:
        tiers, latest = np.empty(len(documents), np.int64), np.empty(len(query), np.int64)
        _find_tiers(*self, documents.astype(np.int64), query, latest, tiers)
        return tiers


class WordOrder:
    """Reads the texts that a query needs. For a model that is asked often, it keeps them all."""

    def __init__(self, texts: LazyTexts, vocabulary: Vocabulary, postings: Postings) -> None:
        self._texts = texts
        self._vocabulary = vocabulary
        self._postings = postings
        self._kept: Sequences | None = None
        self._documents_read = 0
        self._keeping = threading.Lock()  # taken once, and never given back

    def _read(self, texts: pl.Series, many: bool = False) -> Sequences:
        blank: Sequence[str] = "" if texts.dtype == pl.String else []
        tokens = tokens_of([text or blank for text in texts.to_list()], self._vocabulary.settings)
        keys = stems_of(tokens.words, self._vocabulary)
        numbers = self._postings.rows(keys, many).astype(np.int32)
        return Sequences(numbers[tokens.stream], np.concatenate([[0], tokens.ends]))

    def keep_all(self) -> None:
        """Other threads go on reading for themselves meanwhile."""
        if not self._keeping.acquire(False):
            return
        if (texts := self._texts.whole()).estimated_size() <= MOST_BYTES_KEPT:
            firsts = range(0, len(texts), DOCUMENTS_AT_ONCE)
            parts = [self._read(texts.slice(first, DOCUMENTS_AT_ONCE), True) for first in firsts]
            lengths = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)])
            self._kept = Sequences(np.concatenate([p.stream for p in parts]), np.cumsum(lengths))

    @property
    def is_kept(self) -> bool:
        return self._kept is not None

    def tiers(self, query: ndarray, documents: ndarray) -> ndarray:
        """Each document's, for the numbers of a query's words."""
        if self._kept is None and self._documents_read > SHARE_BEFORE_KEEPING * self._texts.size:
            self.keep_all()
        if self._kept is not None:
            return self._kept.tiers(query, documents)
        self._documents_read += len(documents) + DOCUMENTS_A_READ
        return self._read(self._texts.of_rows(documents)).tiers(query, np.arange(len(documents)))


def ahead(scores: ndarray, tiers: ndarray) -> ndarray:
    """Scores that put each tier before those below it. One that is there keeps its own."""
    scores = scores.copy()
    for tier in NEARLY_IN_ORDER, IN_ORDER:
        members = tiers == tier
        bar = scores[tiers < tier].max(initial=0)
        if members.any() and scores[members].min() <= bar:
            scores[members] = bar + (1 - bar) * np.maximum(scores[members], 0.01)
    return scores
