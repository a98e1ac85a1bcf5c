"""Finding the rows most like others, where a row may have a sparse part and a dense one."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, reduce
from itertools import count
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from dyadica.engine.dense import by_rows
from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import FEW_ROWS, TINY, Ranked, Terms, ratio, top_n
from dyadica.engine.scanning import SCANS_BEFORE_INDEX, DenseRows, QueryScores
from dyadica.engine.threads import serial_blas
from dyadica.engine.weighting import row_sums
from dyadica.models.topics.topic_quality import unit_columns

SIGMA, SHARE_STEPS = 0.4, 8
LEAST_SCANNED = 1 << 18  # entries; fewer are quicker to transpose whole


class Points:
    """Each part is the given one times its scale. A few queries need no scaled copy of it all."""

    def __init__(
        self, words: Sparse | None, factors: np.ndarray | None, scales: tuple[float, float] = (1, 1)
    ) -> None:
        self._words = words
        self._factors = factors
        self._scales = scales

    def _scaled(self, words: Sparse) -> Sparse:
        return words if self._scales[0] == 1 else words.with_values(words.data * self._scales[0])

    @cached_property
    def words(self) -> Sparse | None:
        return None if self._words is None else self._scaled(self._words)

    @property
    def factors(self) -> np.ndarray | None:
        return None if self.dense is None else self.dense.values

    def __getitem__(self, rows: np.ndarray | slice) -> "Points":
        words = None if self._words is None else self._words[rows]
        return Points(words, None if self._factors is None else self._factors[rows], self._scales)

    @cached_property
    def squares(self) -> np.ndarray:
        """Each row's squared length."""
        words, factors = self.words, self.factors
        if words is not None and words.shape[0] == 1:  # a single query, in fewer steps
            own = words.data.dot(words.data)
            return np.array([own if factors is None else own + factors[0].dot(factors[0])])
        sparse = 0 if words is None else row_sums(words.with_values(words.data**2))
        return sparse + (0 if factors is None else np.einsum("ij,ij->i", factors, factors))  # type: ignore[return-value]

    @cached_property
    def filled(self) -> np.ndarray:
        words, factors = self._words, self._factors
        if words is None or words.shape[0] == 1 or not (all(self._scales) and words.data.all()):
            return self.squares > 0
        filled = words.row_lengths > 0
        if factors is not None:
            filled[~filled] = factors[~filled].any(axis=1)
        return filled

    @cached_property
    def _transposed(self) -> Sparse | None:
        return None if self.words is None else self.words.T

    @cached_property
    def _scans(self) -> Iterator[int]:
        return count()

    def by_word(self, queries: Sparse) -> Sparse | None:
        """The transpose of the words. For the first few queries, only the rows that they use."""
        words = self._words
        if words is None or words.nnz < LEAST_SCANNED or queries.shape[0] > FEW_ROWS:
            return self._transposed
        if "_transposed" in vars(self) or next(self._scans) >= SCANS_BEFORE_INDEX:
            return self._transposed
        is_asked, kept = np.zeros(words.shape[1], np.bool_), np.empty(words.nnz, np.bool_)
        is_asked[queries.indices] = True

        def mark(columns: np.ndarray, out: np.ndarray) -> None:
            out[:] = is_asked.take(columns)

        by_rows(mark, words.indices, kept)
        return self._scaled(words.where(kept)).T

    @cached_property
    def with_squares(self) -> np.ndarray:
        parts = [] if self.factors is None else [self.factors]
        return np.column_stack([*parts, self.squares])

    @cached_property
    def dense(self) -> DenseRows | None:
        return None if self._factors is None else DenseRows(self._factors, self._scales[1])

    @cached_property
    def dense_with_squares(self) -> DenseRows:
        return DenseRows(self.with_squares)


def topic_affinities(H: np.ndarray, by: str, sigma: float) -> np.ndarray:
    """How alike the topics are: U'U ("gram") or exp(-|Ui - Uj|^2 / sigma), for unit topics U."""
    U = unit_columns(H).astype(np.float64)
    with serial_blas():
        G = U.T @ U
    np.fill_diagonal(G, 1)
    return (G if by == "gram" else np.exp(-2 * (1 - G).clip(0) / sigma)).astype(np.float32)


def word_shares(X: Sparse, P: np.ndarray) -> np.ndarray:
    """How much of each row each column of P, a distribution over the words, explains. Roughly."""
    if X.shape[0] == 1:  # the same steps, without the cost of starting each
        rates = P.take(X.indices, axis=0) + TINY
        shares = np.ones(P.shape[1], np.float32)
        for _ in range(SHARE_STEPS):
            shares *= (X.data / rates.dot(shares)).dot(rates)
        return shares[None] / (shares.sum() + TINY)
    W, spare = np.ones((2, X.shape[0], P.shape[1]), np.float32)
    with serial_blas():  # once, rather than at every step
        for _ in range(SHARE_STEPS):  # of EM
            ratio(X, W, P, spare)
            W, spare = spare, W
    return W / (W.sum(axis=1, keepdims=True) + TINY)


def one_per_row(columns: np.ndarray, width: int) -> Sparse:
    """One entry in each row, as `top_n` takes exclusions."""
    return Sparse(
        np.arange(len(columns) + 1), columns, np.ones(len(columns)), (len(columns), width)
    )


class Allowed(NamedTuple):
    """The rows that queries may find: those `marked`, and for some queries only their `own`."""

    marked: np.ndarray | None = None  # None for all
    own: Mapping[int, np.ndarray] = MappingProxyType({})  # among those, by the query's number

    def among(self, usable: np.ndarray, query: int | None = None) -> np.ndarray:
        """Marks them among the `usable`, for one query or for any that has none of its own."""
        marks = usable if self.marked is None else usable & self.marked
        if query is None or query not in self.own:
            return marks
        rows, chosen = self.own[query], np.zeros(len(marks), bool)
        chosen[rows] = marks[rows]
        return chosen

    def rows(self, query: int) -> np.ndarray:
        """Those that a query may find, where something narrows them."""
        return (
            self.own[query]
            if self.marked is None or query in self.own
            else np.flatnonzero(self.marked)
        )

    def kept(self, rows: np.ndarray, query: int) -> np.ndarray:
        """Those of some distinct rows that a query may find."""
        rows = rows if self.marked is None else rows[self.marked[rows]]
        return rows[np.isin(rows, self.own[query])] if query in self.own else rows


EVERY_ROW = Allowed()


class Scoring(NamedTuple):
    """Queries x rows: the sum of each W H' and each A B. Only here do queries meet the rows."""

    dense: Sequence[tuple[np.ndarray, DenseRows]]
    sparse: Sequence[Terms]
    usable: np.ndarray  # marks the rows that can be found at all

    @classmethod
    def of(cls, queries: Points, rows: Points) -> "Scoring":
        """The products of points. Empty rows are never found."""
        dense, sparse = [], []
        if queries.factors is not None and rows.dense is not None:
            dense.append((queries.factors, rows.dense))
        if queries.words is not None and (by_word := rows.by_word(queries.words)) is not None:
            sparse.append((queries.words, by_word))
        return cls(dense, sparse, rows.filled)

    @property
    def n_queries(self) -> int:
        return (self.dense or self.sparse)[0][0].shape[0]

    def of_query(self, query: int) -> QueryScores:
        dense = [(W[query], H) for W, H in self.dense]
        sparse = [(A if A.shape[0] == 1 else A[query : query + 1], B) for A, B in self.sparse]
        return QueryScores(len(self.usable), dense, sparse)

    def _as_two_terms(self) -> tuple[np.ndarray | None, np.ndarray | None, Terms | None]:
        """W, H and (A, B), as `top_n` takes them."""
        W = H = None
        if self.dense:
            W = _side_by_side([W for W, _ in self.dense])
            H = _side_by_side([H.values for _, H in self.dense])
        return W, H, reduce(_joined, self.sparse) if self.sparse else None

    def best(
        self,
        n: int,
        exclude: Sparse | None = None,
        allowed: Allowed = EVERY_ROW,
        scores_of: Callable[[int], QueryScores] | None = None,
    ) -> Ranked:
        """As `top_n`. A caller that keeps the results of `of_query` passes `scores_of`."""
        n = min(n, len(self.usable))
        singly: Iterable[int] = range(self.n_queries)
        if self.n_queries - len(allowed.own) > FEW_ROWS:
            W, H, plus = self._as_two_terms()
            found, scores = top_n(W, H, n, exclude, plus=plus, allowed=allowed.among(self.usable))
            singly = allowed.own
        else:
            found = np.empty((self.n_queries, n), np.int32)
            scores = np.empty(found.shape, np.float32)
        for query in singly:
            marks = allowed.among(self.usable, query)
            if exclude is not None:
                marks = marks.copy()
                marks[exclude.indices[exclude.indptr[query] : exclude.indptr[query + 1]]] = False
            rows, values = (scores_of or self.of_query)(query).best(n, marks)
            found[query], scores[query] = -1, -np.inf
            found[query, : len(rows)], scores[query, : len(rows)] = rows, values
        return found, scores


def _side_by_side(parts: list[np.ndarray]) -> np.ndarray:
    return np.asarray(parts[0] if len(parts) == 1 else np.hstack(parts), np.float32)


def _joined(left: Terms, right: Terms) -> Terms:
    """One A B for the sum of two, without the rows of the first B that no query uses."""
    A, B = left
    used, columns = np.unique(A.indices, return_inverse=True)
    A = Sparse(A.indptr, columns, A.data, (A.shape[0], len(used)))
    return A.beside(right[0]), Sparse.stacked([B[used], right[1]])


def by_cosine(
    queries: Points, rows: Points, n: int, exclude: Sparse | None, allowed: Allowed = EVERY_ROW
) -> Ranked:
    """The n rows of highest cosine, for points of length 1. Empty rows are never found."""
    found, scores = Scoring.of(queries, rows).best(n, exclude, allowed)
    return found, np.minimum(scores, 1)


def by_distance(
    queries: Points,
    rows: Points,
    n: int,
    exclude: Sparse | None,
    sign: int = 1,
    empty_too: bool = False,
    allowed: Allowed = EVERY_ROW,
) -> Ranked:
    """The n nearest rows and their distances, or with a `sign` of -1 the farthest."""
    # -|q - x|^2 = 2 q.x - |x|^2 - |q|^2
    W = queries.with_squares * np.float32(2 * sign)
    W[:, -1] = -sign
    sparse = []
    if queries.words is not None and rows.words is not None:
        sparse.append((queries.words.with_values(queries.words.data * 2 * sign), rows.words.T))
    scoring = Scoring([(W, rows.dense_with_squares)], sparse, rows.filled | empty_too)
    found, scores = scoring.best(n, exclude, allowed)
    squares = np.where(found >= 0, queries.squares[:, None] - sign * scores, 0)
    return found, np.sqrt(squares.clip(0))


def most_alike(
    queries: Points,
    rows: Points,
    n: int,
    exclude: Sparse | None,
    similarity: str = "cosine",
    allowed: Allowed = EVERY_ROW,
) -> Ranked:
    """As `top_n`. "euclidean" is 1 - distance / the query's greatest distance from any row."""
    if similarity == "cosine":
        found, scores = by_cosine(queries, rows, n, exclude, allowed)
    else:
        found, distances = by_distance(queries, rows, n, exclude, allowed=allowed)
        scores = (1 - distances / (by_distance(queries, rows, 1, None, -1)[1] + TINY)).clip(0)
    found[~queries.filled] = -1
    return found, scores
