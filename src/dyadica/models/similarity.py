"""Finding the rows most like others, where a row may have a sparse part and a dense one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import TINY, Ranked, ratio, top_n
from dyadica.engine.threads import parallel_map, serial_blas, spans_by_size, spans_by_work
from dyadica.engine.weighting import row_sums
from dyadica.models.topics.topic_quality import unit_columns

SIGMA, SHARE_STEPS = 0.4, 8
SCRATCH_VALUES = 1 << 21


@dataclass(frozen=True)
class Points:
    words: Sparse | None
    factors: np.ndarray | None

    def __getitem__(self, rows: np.ndarray) -> "Points":
        words = None if self.words is None else self.words[rows]
        return Points(words, None if self.factors is None else self.factors[rows])

    @cached_property
    def squares(self) -> np.ndarray:
        """Each row's squared length."""
        words, factors = self.words, self.factors
        sparse = 0 if words is None else row_sums(words.with_values(words.data**2))
        return sparse + (0 if factors is None else np.einsum("ij,ij->i", factors, factors))  # type: ignore[return-value]

    @cached_property
    def filled(self) -> np.ndarray:
        return self.squares > 0

    @cached_property
    def with_squares(self) -> np.ndarray:
        parts = [] if self.factors is None else [self.factors]
        return np.column_stack([*parts, self.squares])


def topic_affinities(H: np.ndarray, by: str, sigma: float) -> np.ndarray:
    """How alike the topics are: U'U ("gram") or exp(-|Ui - Uj|^2 / sigma), for unit topics U."""
    U = unit_columns(H).astype(np.float64)
    with serial_blas():
        G = U.T @ U
    np.fill_diagonal(G, 1)
    return (G if by == "gram" else np.exp(-2 * (1 - G).clip(0) / sigma)).astype(np.float32)


def word_shares(X: Sparse, P: np.ndarray) -> np.ndarray:
    """How much of each row each column of P, a distribution over the words, explains. Roughly."""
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


def by_cosine(queries: Points, rows: Points, n: int, exclude: Sparse | None) -> Ranked:
    """The n rows of highest cosine, for points of length 1. Empty rows are never found."""
    plus = None if queries.words is None or rows.words is None else (queries.words, rows.words.T)
    found, scores = top_n(queries.factors, rows.factors, n, exclude, plus=plus, allowed=rows.filled)
    return found, np.minimum(scores, 1)


def by_distance(
    queries: Points,
    rows: Points,
    n: int,
    exclude: Sparse | None,
    sign: int = 1,
    empty_too: bool = False,
) -> Ranked:
    """The n nearest rows and their distances, or with a `sign` of -1 the farthest."""
    # -|q - x|^2 = 2 q.x - |x|^2 - |q|^2
    W, plus = queries.with_squares * np.float32(2 * sign), None
    W[:, -1] = -sign
    if queries.words is not None and rows.words is not None:
        plus = queries.words.with_values(queries.words.data * 2 * sign), rows.words.T
    allowed = rows.filled | empty_too
    found, scores = top_n(W, rows.with_squares, n, exclude, plus=plus, allowed=allowed)
    squares = np.where(found >= 0, queries.squares[:, None] - sign * scores, 0)
    return found, np.sqrt(squares.clip(0))


def most_alike(
    queries: Points, rows: Points, n: int, exclude: Sparse | None, similarity: str = "cosine"
) -> Ranked:
    """As `top_n`. "euclidean" is 1 - distance / the query's greatest distance from any row."""
    if similarity == "cosine":
        found, scores = by_cosine(queries, rows, n, exclude)
    else:
        found, distances = by_distance(queries, rows, n, exclude)
        scores = (1 - distances / (by_distance(queries, rows, 1, None, -1)[1] + TINY)).clip(0)
    found[~queries.filled] = -1
    return found, scores


def neighbour_graph(rows: Points, n: int, similarity: str = "cosine") -> Sparse:
    """Each row's similarity to the n others most like it, where that is positive."""
    size = len(rows.squares)
    found, scores = most_alike(rows, rows, n, one_per_row(np.arange(size), size), similarity)
    return Sparse.from_ranked(np.where(scores > 0, found, -1), scores, size)


def _strongest(pairs: np.ndarray, values: np.ndarray, count: int, most: int) -> np.ndarray:
    """For each of `count` pairs, the places of its greatest positive values, padded with -1."""
    # Positive floats sort as their bits do.
    order = np.argsort(pairs << 32 | (2**31 - 1 - values.view(np.int32)), kind="stable")
    starts = np.searchsorted(pairs, np.arange(count + 1))
    places = starts[:-1, None] + np.arange(most)
    return np.append(order, -1)[np.where(places < starts[1:, None], places, -1)]


def shared_words(queries: Sparse, X: Sparse, found: np.ndarray, most: int) -> np.ndarray:
    """For each query and each row that it found, the columns that add most to their product."""
    width, n = X.shape[1], found.shape[1]

    def span(limits: tuple[int, int]) -> np.ndarray:
        asked, hits = queries[slice(*limits)], X[found[slice(*limits)].reshape(-1)]
        spread = np.zeros(asked.shape[0] * width, np.float32)
        spread[asked.by_entry(np.arange(asked.shape[0]) * width) + asked.indices] = asked.data
        pairs = np.arange(hits.shape[0])
        values = spread[hits.by_entry(pairs // n * width) + hits.indices]
        shared = np.flatnonzero(values > 0)
        values = values[shared] * hits.data[shared]
        places = _strongest(hits.by_entry(pairs)[shared], values, len(pairs), most)
        return np.append(hits.indices[shared], -1)[places]

    spans = spans_by_size(len(found), min(SCRATCH_VALUES // width, 20_000 // n))
    return np.concatenate([span(spans[0])] if len(spans) == 1 else parallel_map(span, spans))


def shared_factors(
    queries: np.ndarray, W: np.ndarray, found: np.ndarray, most: int, least: float
) -> np.ndarray:
    """The same for dense rows: the factors on which both have at least this weight."""
    offsets = np.arange(len(found) + 1) * found.shape[1]

    def span(limits: tuple[int, int]) -> np.ndarray:
        asked, theirs = queries[slice(*limits), None], W[found[slice(*limits)]]
        common = np.minimum(abs(asked), abs(theirs)) * (asked * theirs > 0)
        common = common.reshape(-1, W.shape[1])
        best = np.argsort(-common, axis=1, kind="stable")[:, :most]
        return np.where(np.take_along_axis(common, best, axis=1) >= least, best, -1)

    spans = spans_by_work(offsets, 10 * W.shape[1])
    return np.concatenate([span(spans[0])] if len(spans) == 1 else parallel_map(span, spans))
