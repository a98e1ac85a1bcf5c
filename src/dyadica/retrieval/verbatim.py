"""What a query's own wording adds to its likeness by terms and themes.

A model's terms leave out rare words, numbers and stop words, and know nothing of order. So:

1. A further word, which is no term and no stop word, lifts the documents that have it, by about
   what it would add to the cosine. The others keep their scores.
2. Documents that have all the query's words in order, or nearly, then go ahead of the rest.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress, repeat
from typing import NamedTuple

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import TINY, all_scores, top_n
from dyadica.engine.weighting import idf, row_sums, weighted
from dyadica.models.similarity import Points
from dyadica.retrieval.indexes import WordIndex
from dyadica.retrieval.postings import Postings
from dyadica.retrieval.word_order import ANYWHERE, IN_ORDER, ahead, tiers_of
from dyadica.text import counting
from dyadica.text.terms import stems_of
from dyadica.text.tokens import Tokens
from dyadica.text.vocabulary import Vocabulary

MOST_INTERSECTED = 8  # of a query's rarest words; reading the documents settles the rest


class FurtherWords(NamedTuple):
    """Those of some queries. The product of `asked` and `held` is each document's lift."""

    words: list[str]
    asked: Sparse  # queries x words
    held: Sparse  # words x documents


class Found(NamedTuple):
    documents: np.ndarray  # for each query, best first, padded with -1
    scores: np.ndarray
    further: FurtherWords | None
    unknown: int  # how many of the queries' words no document has, stop words aside


class _Scoring(NamedTuple):
    """The terms of `top_n`."""

    query_factors: np.ndarray | None
    document_factors: np.ndarray | None
    asked: Sparse
    held: Sparse

    def of_query(self, query: int) -> np.ndarray:
        one = slice(query, query + 1)
        factors = None if self.query_factors is None else self.query_factors[one]
        return all_scores(factors, self.document_factors, (self.asked[one], self.held))[0]


def _scoring(queries: Points, documents: Points, further: FurtherWords | None) -> _Scoring:
    if queries.words is None or documents.words is None:
        raise ValueError("Only an index of words can take further ones.")
    asked, held = queries.words, documents.words.T
    if further is not None:
        used, columns = np.unique(asked.indices, return_inverse=True)
        asked = Sparse(asked.indptr, columns, asked.data, (asked.shape[0], len(used)))
        asked = asked.beside(further.asked)
        held = Sparse.stacked([held[used], further.held])
    return _Scoring(queries.factors, documents.factors, asked, held)


def _lengths(rows: Sparse) -> np.ndarray:
    return np.sqrt(row_sums(rows.with_values(rows.data**2)))


@dataclass(frozen=True)
class VerbatimIndex:
    vocabulary: Vocabulary
    terms: WordIndex
    written: Postings
    texts: Callable[[], pl.Series | None]  # which are read only once an order is in question

    @cached_property
    def postings(self) -> Postings:
        """By stem, in a model that stems."""
        if not self.vocabulary.settings.stem:
            return self.written
        return self.written.merged(stems_of(self.written.words, self.vocabulary))

    @cached_property
    def _holders(self) -> np.ndarray:
        """How many documents have each word. None has word -1."""
        return np.append(self.postings.counts.row_lengths, 0)

    def _tf_idf_lengths(self, counts: Sparse) -> np.ndarray:
        return _lengths(weighted(counts, self.terms.idf, damp=True, unit_rows=False))

    @cached_property
    def _document_lengths(self) -> np.ndarray:
        return self._tf_idf_lengths(self.terms.counts)

    def _further(
        self, tokens: Tokens, rows: np.ndarray, chosen: np.ndarray, counts: Sparse
    ) -> FurtherWords:
        """`rows` are the words' in the postings, and `counts` the queries' of terms."""
        words = list(compress(tokens.words, chosen))
        rows, firsts, numbers = np.unique(rows[chosen], return_index=True, return_inverse=True)
        columns = np.full(len(chosen), -1)
        columns[chosen] = numbers
        rarity = idf(self._holders[rows], self.terms.counts.shape[0])

        asked, _ = counting.count_columns(tokens, columns, len(rows))
        asked = weighted(asked, rarity, damp=True, unit_rows=False)
        lengths = np.maximum(_lengths(asked), self._tf_idf_lengths(counts)) + TINY
        asked = asked.with_values(asked.data / asked.by_entry(lengths))

        held = weighted(self.postings.counts[rows], None, damp=True, unit_rows=False)
        weights = held.data * held.by_entry(rarity)
        held = held.with_values(weights / np.hypot(self._document_lengths[held.indices], weights))
        return FurtherWords([words[first] for first in firsts], asked, held)

    def _candidates(self, query: np.ndarray) -> np.ndarray:
        """The documents that have the rarest of these words."""
        words = np.unique(query)
        rarest, *others = words[np.argsort(self._holders[words])[:MOST_INTERSECTED]].tolist()
        documents = self.postings.documents(rarest)
        for word in others:
            if len(documents) < 2:
                break
            having = self.postings.documents(word)
            places = having.searchsorted(documents)
            documents = documents[having.take(places, mode="clip") == documents]
        return documents

    def _tiers(self, query: np.ndarray, documents: np.ndarray) -> np.ndarray:
        if len(query) == 1:
            return np.full(len(documents), IN_ORDER)
        if (texts := self.texts()) is None:
            return np.full(len(documents), ANYWHERE)
        blank = "" if texts.dtype == pl.String else []
        chosen = [text or blank for text in texts.gather(documents).to_list()]
        tokens = counting.tokens_of(chosen, self.vocabulary.settings)
        wanted = {self.postings.words[row]: row for row in query.tolist()}
        keys = stems_of(tokens.words, self.vocabulary)
        rows = np.fromiter(map(wanted.get, keys, repeat(-1)), np.int64, len(keys))
        return tiers_of(rows[tokens.stream], tokens.ends, query)

    def _best_tiers(self, query: np.ndarray, documents: np.ndarray, n: int) -> np.ndarray:
        """Best first. Once n are in order, the rest cannot be listed, and are not read."""
        tiers = np.full(len(documents), ANYWHERE)
        first, step = 0, n + 2
        while first < len(documents) and (tiers == IN_ORDER).sum() < n:
            tiers[first : first + step] = self._tiers(query, documents[first : first + step])
            first += step
            step *= 4
        return tiers

    def _put_in_order(
        self,
        query: np.ndarray,
        found: np.ndarray,
        scores: np.ndarray,
        every: Callable[[], np.ndarray],
    ) -> None:
        """Change one query's list. `every` gives its score for every document."""
        candidates = self._candidates(query)
        if len(candidates) == 0 or (len(candidates) == 1 and candidates[0] == found[0]):
            return
        listed = found >= 0
        others = np.setdiff1d(candidates, found, assume_unique=True)
        documents = np.append(found[listed], others)
        before = np.append(scores[listed], every()[others] if len(others) else scores[:0])
        order = np.argsort(-before, kind="stable")
        documents, before = documents[order], before[order].clip(max=1)

        tiers = np.full(len(documents), ANYWHERE)
        possible = np.isin(documents, candidates)
        tiers[possible] = self._best_tiers(query, documents[possible], len(found))
        kept = np.argsort(-tiers, kind="stable")[: len(found)]
        after = ahead(before, tiers)
        kept = kept[(after[kept] != 0) | np.isin(documents[kept], found)]
        found[:] = -1
        found[: len(kept)] = documents[kept]
        scores[: len(kept)] = after[kept]

    def search(
        self, tokens: Tokens, counts: Sparse, queries: Points, documents: Points, n: int
    ) -> Found:
        """From the queries' words, their counts of terms, and their places among the documents."""
        vocabulary = self.vocabulary
        keys = stems_of(tokens.words, vocabulary)
        rows = np.fromiter(map(self.postings.row_of.get, keys, repeat(-1)), np.int64, len(keys))
        is_term = np.fromiter(map(vocabulary.columns.__contains__, keys), bool, len(keys))
        is_stop = np.fromiter(map(vocabulary.stop_rows.__contains__, tokens.words), bool, len(keys))
        is_further = ~is_term & ~is_stop & (rows >= 0)
        further = self._further(tokens, rows, is_further, counts) if is_further.any() else None

        scoring = _scoring(queries, documents, further)
        allowed = documents.filled.copy()
        if further is not None:
            allowed[further.held.indices] = True
        plus = scoring.asked, scoring.held
        found, scores = top_n(queries.factors, documents.factors, n, plus=plus, allowed=allowed)
        found[(scores == 0) & ~(queries.filled[:, None] & documents.filled[found])] = -1

        stream = rows[tokens.stream]
        for at, (start, end) in enumerate(zip(tokens.starts, tokens.ends, strict=True)):
            if end > start and stream[start:end].min() >= 0:
                every = partial(scoring.of_query, at)
                self._put_in_order(stream[start:end], found[at], scores[at], every)
        unknown = int(((rows < 0) & ~is_stop)[tokens.stream].sum())
        return Found(found, np.minimum(scores, 1), further, unknown)
