"""Fitting a lexicon to an encoder, from the words and a sample of the texts.

Each word starts at the encoder's own vector for it. Ridge regression then moves the vectors until
the sample's sums match. The sample grows in rounds, and each round first tests the fit before it.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dyadica.engine import dense
from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import TINY, product
from dyadica.engine.weighting import column_counts, idf
from dyadica.models.clustering.points import unit_rows
from dyadica.text.encoders.lexicon import Lexicon, pair_hashes, word_counts
from dyadica.text.words import in_columns

if TYPE_CHECKING:  # it loads Numba, which opening a model does without
    from dyadica.text.encoders.prose import Prose

FIRST_SAMPLE = 1200
GROWTH = 1.4
LEAST_GROWTH = 1.1
LARGEST_SAMPLE = 8000  # the regression takes its square in memory
GOOD_FIT = 0.92
POOR_FIT = 0.6
MOST_TO_ENCODE = 50_000  # texts, for which a poor fit is given up
# A further text must bring the estimates closer at this rate, for the cost of encoding them all.
WORTH_ENCODING_ALL = 0.42
MOST_COST = 0.5  # of encoding every text, for the words and the first sample
TOKENS_A_WORD = 3.5  # encoded alone, with its marks of start and end
MOST_WORDS = 30_000
MOST_PAIRS = 20_000
LEAST_SOURCES = 3  # documents, for an entry that is no term, so that it betrays none of them
PAIR_WEIGHT = 1.0
PENALTY = 0.7

Encode = Callable[[Sequence[str]], np.ndarray]


class Distilled(NamedTuple):
    lexicon: Lexicon
    rows: np.ndarray  # those of the sample
    vectors: np.ndarray  # and what the encoder made of them
    fit: float  # the mean cosine on held-out texts, measured from the mean vector


def _commonest(counts: np.ndarray, allowed: np.ndarray, most: int) -> np.ndarray:
    order = np.argsort(-counts, kind="stable")
    return order[allowed[order]][:most]


def _draft(prose: "Prose", sources: np.ndarray, dimensions: int) -> tuple[Lexicon, dict[str, int]]:
    """A lexicon with no vectors yet, and each of its words' entries."""
    counts = word_counts(prose)
    frequency = column_counts(counts)
    holders = in_columns(counts.T, sources, int(sources.max()) + 1).row_lengths
    is_term = np.fromiter(map(set(prose.vocabulary.terms).__contains__, prose.words), np.bool_)
    words = _commonest(
        frequency, (holders >= LEAST_SOURCES) | (is_term & (frequency > 1)), MOST_WORDS
    )

    owners = sources.astype(np.uint64).repeat(prose.lengths)
    pairs = pair_hashes(prose)
    once_a_text = np.unique(pairs + owners, return_index=True)[1]
    pairs, texts = np.unique(pairs[once_a_text], return_counts=True)
    pairs = pairs[_commonest(texts, (texts >= LEAST_SOURCES) & (pairs != 0), MOST_PAIRS)]

    hashes = np.concatenate([prose.hashes[words], pairs])
    weights = np.append(
        np.sqrt(idf(frequency[words], len(prose))), np.full(len(pairs), PAIR_WEIGHT)
    )
    order = np.argsort(hashes)
    nothing = np.zeros((len(hashes), dimensions), np.float16)
    lexicon = Lexicon(hashes[order], weights[order].astype(np.float32), nothing, nothing[:1], 0.0)
    entries = np.argsort(order)[: len(words)].tolist()
    return lexicon, {prose.words[word]: entry for word, entry in zip(words, entries, strict=True)}


class _Regression:
    """From the words' own vectors towards the sample's. Its first texts fix the mean and scale."""

    def __init__(self, X: Sparse, vectors: np.ndarray, start: np.ndarray) -> None:
        from dyadica.text.encoders.ridge import GrowingRidge

        self.mean = vectors.mean(axis=0)
        self.spread = float(np.linalg.norm(vectors - self.mean, axis=1).mean())
        guess = product(X, start)
        scale = dense.inner(unit_rows(vectors - self.mean), guess) / (
            dense.inner(guess, guess) + TINY
        )
        self._start = np.float32(scale) * start
        self._ridge = GrowingRidge(len(start), start.shape[1], PENALTY)
        self.add(X, vectors, ())

    def add(self, X: Sparse, vectors: np.ndarray, counts: Sequence[int]) -> list[float]:
        """Learn from further texts. Returns how well the first so many earlier ones fit them."""
        wanted = unit_rows(vectors - self.mean)
        guess = product(X, self._start)
        predictions = self._ridge.add(X, wanted - guess, counts)
        return [float(np.vecdot(unit_rows(guess + each), wanted).mean()) for each in predictions]

    def vectors(self) -> np.ndarray:
        return self._start + self._ridge.coefficients()


def distil(
    prose: "Prose",
    sources: np.ndarray,
    encode: Encode,
    dimensions: int,
    texts: int,
    size: int | None = None,
) -> Distilled | None:
    """None if it is better to encode every text.

    `prose` holds distinct texts in random order, out of so many `texts`. `sources` numbers
    each one's document, and `size` fixes the sample.
    """
    draft, words = _draft(prose, sources, dimensions)
    if not words:
        return None
    X, covered = draft.features(prose)
    rows = np.flatnonzero(covered)
    share = (len(words) * TOKENS_A_WORD / (prose.lengths.mean() + 2) + FIRST_SAMPLE) / texts
    if len(rows) < 10 or (size is None and share + 1 - covered.mean() > MOST_COST):
        return None

    def encoded(first: int, last: int) -> np.ndarray:
        return encode([prose.wording(row) for row in rows[first:last]])

    start = np.zeros(draft.vectors.shape, np.float32)
    alone = encode(list(words))
    start[list(words.values())] = alone - alone.mean(axis=0)

    most = min(size or LARGEST_SAMPLE, len(rows))
    used = int(most / GROWTH) if size else min(FIRST_SAMPLE, int(most / GROWTH))
    vectors = encoded(0, used)
    regression = _Regression(X[rows[:used]], vectors, start)
    before = int(used / GROWTH)
    wanted = most
    while True:
        grown = most if size else min(int(used * GROWTH), wanted)
        further = encoded(used, grown)
        earlier, fit = regression.add(X[rows[used:grown]], further, (before, used))
        # The fit rises with the logarithm of the sample, so the gain of one more text falls.
        # The distance from the encoder's own vectors goes as the root of 1 - fit.
        slope = (fit - earlier) / np.log(used / before)
        wanted = min(int(slope / np.sqrt(max(1 - fit, 1e-6)) * texts / WORTH_ENCODING_ALL), most)
        vectors = np.concatenate([vectors, further])
        before, used = used, grown
        if fit > GOOD_FIT or wanted < LEAST_GROWTH * used:
            break
    if size is None and fit < POOR_FIT and texts <= MOST_TO_ENCODE:
        return None
    fitted = regression.vectors().astype(np.float16)
    # A pair that the sample lacks has learned nothing.
    kept = np.count_nonzero(fitted, axis=1) > 0
    kept[list(words.values())] = True
    lexicon = Lexicon(
        draft.hashes[kept], draft.weights[kept], fitted[kept], regression.mean, regression.spread
    )
    return Distilled(lexicon, rows[:used], vectors, fit)
