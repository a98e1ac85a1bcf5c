"""What a query's own wording adds to its likeness by terms and themes.

A model's terms leave out rare words, numbers and stop words, and know nothing of order. So:

1. A further word, which is no term and no stop word, lifts the documents that have it, by about
   what it adds to the cosine over all words. The others keep their scores.
2. Documents that have all the query's words in order, or nearly, then go ahead of the rest.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from dyadica.engine.cpu.compiler import kernel
from dyadica.engine.cpu.sweeps import Csr
from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import FEW_ROWS, TINY
from dyadica.engine.scanning import QueryScores
from dyadica.engine.weighting import idf, row_sums
from dyadica.models.similarity import EVERY_ROW, Allowed, Points, Scoring
from dyadica.retrieval.indexes import WordIndex, damped
from dyadica.retrieval.postings import LazyTexts, Postings
from dyadica.retrieval.word_order import ANYWHERE, IN_ORDER, WordOrder, ahead
from dyadica.text import counting
from dyadica.text.terms import stems_of
from dyadica.text.tokens import Tokens
from dyadica.text.vocabulary import Vocabulary

READ_AT_ONCE = 2048  # documents, whose order is quicker to check than their scores are to rank
USUAL_HOLDERS = 2  # of a word that is too rare to be a term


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


@kernel
def _lift(rows: np.ndarray, rarity: np.ndarray, counts: Csr, lengths: np.ndarray, out: Csr) -> None:
    """Each word's weight in a document that has it, were it one of the document's terms."""
    at = 0
    for word, row in enumerate(rows):
        out[0][word] = at
        for p in range(counts[0][row], counts[0][row + 1]):
            count, length = counts[2][p], lengths[counts[1][p]]
            weight = (1 + np.log(count) if count > 1 else count) * rarity[word]
            out[1][at] = counts[1][p]
            out[2][at] = weight / np.sqrt(length * length + weight * weight)
            at += 1
    out[0][len(rows)] = at


def _lengths(rows: Sparse, column_weights: np.ndarray) -> np.ndarray:
    """Of their sublinear tf-idf."""
    values = damped(rows.data) * column_weights.take(rows.indices)
    if rows.shape[0] == 1:
        return np.sqrt(values.dot(values))[None]
    return np.sqrt(row_sums(rows.with_values(values**2)))


@dataclass(frozen=True)
class VerbatimIndex:
    vocabulary: Vocabulary
    terms: WordIndex
    written: Postings
    texts: LazyTexts | None
    word_counts: Callable[[], np.ndarray]  # by document, whether or not they are terms

    @cached_property
    def postings(self) -> Postings:
        """By stem, in a model that stems."""
        if not self.vocabulary.settings.stem:
            return self.written
        return self.written.merged(stems_of(self.written.words, self.vocabulary))

    def _lengths_beside(self, rows: np.ndarray | slice) -> np.ndarray:
        """Of the documents' tf-idf over all their words but one further one.

        By its terms alone, a short text of rare words would seem to be about any one of them.
        """
        counts = self.terms.counts[rows]
        words = counts.data
        if self.vocabulary.settings.phrases:
            words = words * self._words_in_term.take(counts.indices)
        others = (self.word_counts()[rows] - row_sums(counts.with_values(words)) - 1).clip(0)
        rarity = idf(np.array(USUAL_HOLDERS), self.terms.counts.shape[0])
        return np.sqrt(self._term_lengths(counts) ** 2 + others * rarity**2, dtype=np.float32)

    @cached_property
    def _words_in_term(self) -> np.ndarray:
        return np.array([1 + key.count(" ") for key in self.vocabulary.keys], np.float32)

    @cached_property
    def _document_lengths(self) -> np.ndarray:
        return self._lengths_beside(slice(None))

    def _lengths_at(self, documents: np.ndarray) -> np.ndarray:
        """As `_document_lengths`, but only at these."""
        lengths = np.zeros(self.terms.counts.shape[0], np.float32)
        rows = np.append(documents, 0)  # a lone row would be rounded in another way
        lengths[rows] = self._lengths_beside(rows)
        return lengths

    def _term_lengths(self, counts: Sparse) -> np.ndarray:
        assert self.terms.idf is not None
        return _lengths(counts, self.terms.idf)

    def _further(
        self, tokens: Tokens, rows: np.ndarray, chosen: np.ndarray, counts: Sparse
    ) -> FurtherWords:
        """`rows` are the words' in the postings, and `counts` the queries' of terms."""
        word_of: dict[int, str] = {}  # words of one stem share a row
        for row, word in zip(rows[chosen].tolist(), compress(tokens.words, chosen), strict=True):
            word_of.setdefault(row, word)
        distinct = np.array(sorted(word_of))
        written, places = self.postings.with_rows("counts", distinct)
        holders = written.indptr[places + 1] - written.indptr[places]
        size = self.terms.counts.shape[0]
        rarity = idf(holders, size)

        columns = np.where(chosen, distinct.searchsorted(rows), -1)
        asked, _ = counting.count_columns(tokens, columns, len(distinct))
        lengths = np.hypot(_lengths(asked, rarity), self._term_lengths(counts)) + TINY
        weights = damped(asked.data) * rarity[asked.indices] / asked.by_entry(lengths)

        entries = holders.sum()
        held = (
            np.empty(len(distinct) + 1, np.int64),
            np.empty(entries, np.int32),
            np.empty(entries, np.float32),
        )
        _lift(
            places,
            rarity,
            (written.indptr, written.indices, written.data),
            self._document_lengths if places is distinct else self._lengths_at(written.indices),
            held,
        )
        words = [word_of[row] for row in distinct.tolist()]
        return FurtherWords(words, asked.with_values(weights), Sparse(*held, (len(distinct), size)))

    @cached_property
    def word_order(self) -> WordOrder | None:
        return None if self.texts is None else WordOrder(self.texts, self.vocabulary, self.postings)

    def warm_up(self) -> None:
        _ = self.postings.counts, self._document_lengths
        if self.word_order is not None:
            self.word_order.keep_all()

    def _tiers(self, query: np.ndarray, documents: np.ndarray) -> np.ndarray:
        if len(query) == 1:
            return np.full(len(documents), IN_ORDER)
        if self.word_order is None:
            return np.full(len(documents), ANYWHERE)
        return self.word_order.tiers(query, documents)

    def _in_order(
        self, query: np.ndarray, candidates: np.ndarray, scores: QueryScores, n: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Candidates above the lowest tier, and their tiers. The n best of each are among them.

        Many are read best first. Once n are in order, the rest cannot be listed, and are not read.
        """
        is_cheap = len(query) > 1 and self.word_order is not None and self.word_order.is_kept
        at_once = max(READ_AT_ONCE if is_cheap else 0, 4 * n)
        step = 4 * n
        while len(candidates) > max(at_once, step):
            marks = np.zeros(scores.size, bool)
            marks[candidates] = True
            best = scores.best(step, marks)[0]
            if len(best) < step:  # the rest score nothing, and so go by their order
                marks[best] = False
                best = np.append(best, np.flatnonzero(marks)[: step - len(best)])
            if np.count_nonzero((tiers := self._tiers(query, best)) == IN_ORDER) >= n:
                return best[tiers > ANYWHERE], tiers[tiers > ANYWHERE]
            step *= 32 if is_cheap else 8
        tiers = self._tiers(query, candidates)
        return candidates[tiers > ANYWHERE], tiers[tiers > ANYWHERE]

    def _put_in_order(
        self,
        query: np.ndarray,
        found: np.ndarray,
        scores: np.ndarray,
        candidates: np.ndarray,
        every: Callable[[], QueryScores],
    ) -> None:
        """Change one query's list. `every` gives its score for any document."""
        if len(candidates) == 0 or (len(candidates) == 1 and candidates[0] == found[0]):
            return
        ordered, tiers = self._in_order(query, candidates, every(), len(found))
        if len(ordered) == 0:
            return
        before = every().at(ordered)
        best = np.lexsort((ordered, -before, -tiers))[: len(found)]
        tier_of = dict(zip(ordered.tolist(), tiers.tolist(), strict=True))
        chosen = set(ordered[best].tolist())
        rest = [at for at, row in enumerate(found.tolist()) if row >= 0 and row not in chosen]
        documents = np.concatenate([ordered[best], found[rest]])
        tiers = np.array([tier_of.get(row, ANYWHERE) for row in documents.tolist()])
        after = ahead(np.minimum(np.concatenate([before[best], scores[rest]]), 1), tiers)
        kept = np.flatnonzero((after != 0) | (tiers == ANYWHERE))[: len(found)]
        found[:] = -1
        found[: len(kept)] = documents[kept]
        scores[: len(kept)] = after[kept]

    def search(
        self,
        tokens: Tokens,
        counts: Sparse,
        queries: Points,
        documents: Points,
        n: int,
        allowed: Allowed = EVERY_ROW,
        share: float = 1,
    ) -> Found:
        """From the queries' words, their counts of terms, and their places among the documents.

        `share` is the part of a score that comes from terms, and so misses the further words.
        """
        vocabulary = self.vocabulary
        keys = stems_of(tokens.words, vocabulary)
        rows = self.postings.rows(keys)
        is_term = np.fromiter(map(vocabulary.columns.__contains__, keys), bool, len(keys))
        is_stop = np.fromiter(map(vocabulary.stop_rows.__contains__, tokens.words), bool, len(keys))
        is_further = ~(is_term | is_stop) & (rows >= 0)
        further = self._further(tokens, rows, is_further, counts) if is_further.any() else None

        scoring = Scoring.of(queries, documents)
        if further is not None:
            usable = scoring.usable.copy()
            usable[further.held.indices] = True
            lifts = further.asked.with_values(further.asked.data * share), further.held
            scoring = Scoring(scoring.dense, [*scoring.sparse, lifts], usable)
        scores_of = lru_cache(FEW_ROWS)(scoring.of_query)
        found, scores = scoring.best(n, None, allowed, scores_of)
        if not scores.all():
            found[(scores == 0) & ~(queries.filled[:, None] & documents.filled[found])] = -1

        stream = rows[tokens.stream]
        for at, (start, end) in enumerate(zip(tokens.starts, tokens.ends, strict=True)):
            query = stream[start:end]
            if end > start and query.min() >= 0:
                candidates = allowed.kept(self.postings.documents(query), at)
                self._put_in_order(query, found[at], scores[at], candidates, partial(scores_of, at))
        unknown = int(np.count_nonzero(((rows < 0) & ~is_stop)[tokens.stream]))
        return Found(found, np.minimum(scores, 1), further, unknown)
