"""What a query's own wording adds to its likeness by terms and themes.

A model's terms leave out rare words, numbers and stop words, and know nothing of order. So:

1. A word that is no term and no stop word lifts the documents that have it, by about what it would
   add to the cosine. The others keep their scores.
2. Documents that have all the query's words in order, or nearly, then go ahead of the rest.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from dyadica.engine.weighting import idf, row_sums, weighted
from dyadica.retrieval.indexes import WordIndex
from dyadica.retrieval.postings import Postings
from dyadica.text import counting
from dyadica.text.vocabulary import Vocabulary

ANYWHERE, NEARLY_IN_ORDER, IN_ORDER = range(3)
MOST_BETWEEN = 1  # words between two of the query's, for it to be nearly in order
LEAST_LIFTED = 100  # of the documents that rare words lift most, so many are looked at


class Reranked(NamedTuple):
    documents: np.ndarray  # best first
    scores: np.ndarray
    words: list[list[str]]  # for each, the query's words that it has and that are no terms


def _are_among(values: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    if len(ordered) == 0:
        return np.zeros(len(values), bool)
    return ordered[np.searchsorted(ordered, values).clip(max=len(ordered) - 1)] == values


def _damped(counts: np.ndarray) -> np.ndarray:
    return 1 + np.log(np.maximum(counts, 1))


def _ahead(scores: np.ndarray, tiers: np.ndarray) -> np.ndarray:
    """Scores that put each tier before those below it. One that is there keeps its own."""
    scores = scores.copy()
    for tier in NEARLY_IN_ORDER, IN_ORDER:
        members, bar = tiers == tier, scores[tiers < tier].max(initial=0)
        if members.any() and scores[members].min() <= bar:
            scores[members] = bar + (1 - bar) * np.maximum(scores[members], 0.01)
    return scores


@dataclass(frozen=True)
class VerbatimIndex:
    vocabulary: Vocabulary
    terms: WordIndex
    postings: Postings
    texts: Callable[[], pl.Series | None]  # which are read only once an order is in question

    @cached_property
    def _stop_words(self) -> frozenset[str]:
        return frozenset(self.vocabulary.stop_words)

    def _keys(self, words: list[str]) -> list[str]:
        return counting.keys_of(words, self.vocabulary) if self.vocabulary.settings.stem else words

    @cached_property
    def _rows_of_stem(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, stem in enumerate(self._keys(self.postings.words)):
            rows[stem].append(row)
        return dict(rows)

    def _rows(self, key: str) -> list[int]:
        if self.vocabulary.settings.stem:
            return self._rows_of_stem.get(key, [])
        return [self.postings.row_of[key]] if key in self.postings.row_of else []

    @cached_property
    def _squares(self) -> np.ndarray:
        """Of the length of each document's tf-idf."""
        raw = weighted(self.terms.counts, self.terms.idf, damp=True, unit_rows=False)
        return row_sums(raw.with_values(raw.data**2))

    def words_of(self, texts: list[str]) -> list[list[str]]:
        tokens = counting.tokens_of(texts, self.vocabulary.settings)
        words = np.array(tokens.words, object)
        return [
            words[tokens.stream[a:b]].tolist()
            for a, b in zip(tokens.starts, tokens.ends, strict=True)
        ]

    def unknown(self, query: list[str]) -> int:
        """How many of its words no document has, stop words aside."""
        pairs = zip(query, self._keys(query), strict=True)
        return sum(word not in self._stop_words and not self._rows(key) for word, key in pairs)

    def _lifts(self, uses: Counter[str], further: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """The documents that have some of the further words, in order, and the lift of each."""
        columns, size = self.vocabulary.columns, self.terms.counts.shape[0]
        found = [self.postings.documents(self._rows(key)) for key in further]
        holders = np.array([len(documents) for documents, _ in found])
        rarity = idf(holders, size)
        asked = _damped(np.array([uses[key] for key in further])) * rarity
        terms = [key for key in uses if key in columns]
        by_terms = _damped(np.array([uses[key] for key in terms]))
        if self.terms.idf is not None:
            by_terms *= self.terms.idf[[columns[key] for key in terms]]
        asked /= np.linalg.norm(by_terms if terms else asked)
        documents, places = np.unique(
            np.concatenate([each for each, _ in found]), return_inverse=True
        )
        held = _damped(np.concatenate([counts for _, counts in found])) * np.repeat(rarity, holders)
        lengths = np.sqrt(self._squares[documents] + np.bincount(places, held**2))
        return documents, np.minimum(
            np.bincount(places, held * np.repeat(asked, holders)) / lengths, 1
        )

    def _having_all(self, keys: list[str]) -> np.ndarray:
        """In order. The rarest words go first, and mostly settle it."""
        lengths = self.postings.counts.indptr
        rows = sorted(
            map(self._rows, keys), key=lambda each: sum(lengths[r + 1] - lengths[r] for r in each)
        )
        documents = self.postings.documents(rows[0])[0]
        for each in rows[1:]:
            if len(documents) < 2 and len(keys) > 8:  # its order is tested anyway
                break
            documents = documents[_are_among(documents, self.postings.documents(each)[0])]
        return documents

    def _tiers(self, keys: list[str], documents: np.ndarray) -> np.ndarray:
        """For documents that have the words."""
        if len(keys) == 1:
            return np.full(len(documents), IN_ORDER)
        tiers = np.full(len(documents), ANYWHERE)
        if (texts := self.texts()) is None:
            return tiers
        blank = "" if texts.dtype == pl.String else []
        chosen = [text or blank for text in texts.gather(documents).to_list()]
        tokens = counting.tokens_of(chosen, self.vocabulary.settings)
        number_of = {key: number for number, key in enumerate(keys)}
        numbers = np.array([number_of.get(key, -1) for key in self._keys(tokens.words)], int)
        stream = np.append(numbers[tokens.stream], [-1] * (MOST_BETWEEN + 1))
        for tier, reach in (NEARLY_IN_ORDER, MOST_BETWEEN + 1), (IN_ORDER, 1):
            ends = np.flatnonzero(stream == number_of[keys[0]])
            for key in keys[1:]:
                limits = tokens.ends[np.searchsorted(tokens.ends, ends, "right")]
                steps = ends[:, None] + np.arange(1, reach + 1)
                ends = np.unique(
                    steps[(stream[steps] == number_of[key]) & (steps < limits[:, None])]
                )
            tiers[np.searchsorted(tokens.ends, ends, "right")] = tier
        return tiers

    def _best_tiers(self, keys: list[str], documents: np.ndarray, n: int) -> np.ndarray:
        """Best first. Once n are in order, the rest cannot be listed, and are not read."""
        tiers, first, step = np.full(len(documents), ANYWHERE), 0, 2 * n
        while first < len(documents) and (tiers == IN_ORDER).sum() < n:
            tiers[first : first + step] = self._tiers(keys, documents[first : first + step])
            first, step = first + step, 4 * step
        return tiers

    def reranked(
        self,
        query: list[str],
        best: tuple[np.ndarray, np.ndarray],
        score: Callable[[np.ndarray], np.ndarray],
        n: int,
    ) -> Reranked:
        """From the `best` n documents by terms and themes, and a way to `score` any other so."""
        documents, scores = best
        keys = self._keys(query)
        spelling = dict(zip(keys, query, strict=True))
        no_terms = [
            key for key in spelling if key not in self.vocabulary.columns and self._rows(key)
        ]
        further = [key for key in no_terms if spelling[key] not in self._stop_words]
        complete = self._having_all(list(spelling)) if keys else documents[:0]
        lifted, lifts = (
            self._lifts(Counter(keys), further) if further else (documents[:0], scores[:0])
        )
        strongest = lifted[np.argsort(-lifts, kind="stable")[: max(n, LEAST_LIFTED)]]

        others = np.setdiff1d(np.concatenate([complete, strongest]), documents)
        if len(others):
            documents, scores = np.append(documents, others), np.append(scores, score(others))
        if further:
            has = _are_among(documents, lifted)
            scores = scores.copy()
            scores[has] += (1 - scores[has]) * lifts[np.searchsorted(lifted, documents[has])]
        order = np.argsort(-scores, kind="stable")
        documents, scores = documents[order], scores[order]

        tiers, has_all = np.full(len(documents), ANYWHERE), _are_among(documents, complete)
        if has_all.any() and not (has_all[0] and has_all.sum() == 1 and scores[0] > 0):
            tiers[has_all] = self._best_tiers(keys, documents[has_all], n)
        kept = np.argsort(-tiers, kind="stable")[:n]
        documents, scores = documents[kept], _ahead(scores, tiers)[kept]

        words: list[list[str]] = [[] for _ in documents]
        only_stop_words = len(no_terms) == len(spelling) and not further
        for key in no_terms if only_stop_words else further:
            for at in np.flatnonzero(
                _are_among(documents, self.postings.documents(self._rows(key))[0])
            ):
                words[at].append(spelling[key])
        return Reranked(documents, scores, words)
