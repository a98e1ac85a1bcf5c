"""Fitting a lexicon to an encoder, from the words and a sample of the texts.

Each word starts at the encoder's own vector for it. Ridge regression then moves the vectors until
the sample's sums match. The sample grows in rounds, and each round first tests the fit before it.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dyadica.engine import dense
from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import TINY, product
from dyadica.engine.threads import serial_blas
from dyadica.engine.weighting import column_counts, idf
from dyadica.models.clustering.points import unit_rows
from dyadica.text.encoders.lexicon import Lexicon, pair_hashes, word_counts
from dyadica.text.encoders.prose import Prose

FIRST_SAMPLE = 1200
GROWTH = 1.4
LEAST_GROWTH = 1.1
LARGEST_SAMPLE = 8000  # the regression takes its square in memory
GOOD_FIT = 0.92
POOR_FIT = 0.6
MOST_TO_ENCODE = 50_000  # texts, for which a poor fit is given up
# A further text must raise the fit at a rate of this much for the cost of encoding them all.
WORTH_ENCODING_ALL = 0.14
MOST_COST = 0.5  # of encoding every text, for the words and the first sample
TOKENS_A_WORD = 3.5  # encoded alone, with its marks of start and end
MOST_WORDS = 30_000
MOST_PAIRS = 20_000
LEAST_TEXTS = 3  # for an entry that is no term, so that it betrays none of them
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


def _draft(prose: Prose, dimensions: int) -> tuple[Lexicon, dict[str, int]]:
    """A lexicon with no vectors yet, and each of its words' entries."""
    frequency = column_counts(word_counts(prose))
    is_term = np.fromiter(map(set(prose.vocabulary.terms).__contains__, prose.words), np.bool_)
    words = _commonest(frequency, frequency >= LEAST_TEXTS - is_term, MOST_WORDS)

    owners = np.arange(len(prose), dtype=np.uint64).repeat(prose.lengths)
    pairs = pair_hashes(prose)
    once_a_text = np.unique(pairs + owners, return_index=True)[1]
    pairs, texts = np.unique(pairs[once_a_text], return_counts=True)
    pairs = pairs[_commonest(texts, (texts >= LEAST_TEXTS) & (pairs != 0), MOST_PAIRS)]

    hashes = np.concatenate([prose.hashes[words], pairs])
    weights = np.append(
        np.sqrt(idf(frequency[words], len(prose))), np.full(len(pairs), PAIR_WEIGHT)
    )
    order = np.argsort(hashes)
    nothing = np.zeros((len(hashes), dimensions), np.float16)
    lexicon = Lexicon(hashes[order], weights[order].astype(np.float32), nothing, nothing[:1], 0.0)
    entries = np.argsort(order)[: len(words)].tolist()
    return lexicon, {prose.words[word]: entry for word, entry in zip(words, entries, strict=True)}


def regressed(X: Sparse, wanted: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The V that minimises |X V - wanted|^2 + PENALTY |V - c start|^2, with c fitted first."""
    from scipy.linalg import solve

    guess = product(X, start)
    scale = dense.inner(wanted, guess) / (dense.inner(guess, guess) + TINY)
    rows = X.to_scipy()
    gram = (rows @ rows.T).toarray()
    gram[np.diag_indices_from(gram)] += PENALTY
    with serial_blas():
        dual = solve(
            gram, wanted - scale * guess, assume_a="pos", overwrite_a=True, check_finite=False
        )
    return np.float32(scale) * start + product(X.T, np.ascontiguousarray(dual, np.float32))


def _fitted(draft: Lexicon, X: Sparse, vectors: np.ndarray, start: np.ndarray) -> Lexicon:
    mean = vectors.mean(axis=0)
    spread = float(np.linalg.norm(vectors - mean, axis=1).mean())
    fitted = regressed(X, unit_rows(vectors - mean), start)
    return draft.replaced(vectors=fitted.astype(np.float16), mean=mean, spread=spread)


def _held_out_fit(lexicon: Lexicon, X: Sparse, vectors: np.ndarray) -> float:
    guessed = unit_rows(lexicon.estimates(X) - lexicon.mean)
    return float(np.vecdot(guessed, unit_rows(vectors - lexicon.mean)).mean())


def distil(
    prose: Prose, encode: Encode, dimensions: int, texts: int, size: int | None = None
) -> Distilled | None:
    """None if it is better to encode every text.

    `prose` holds distinct texts in random order, out of so many `texts`. `size` fixes the sample.
    """
    draft, words = _draft(prose, dimensions)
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

    def fitted(count: int) -> Lexicon:
        return _fitted(draft, X[rows[:count]], vectors[:count], start)

    before = int(used / GROWTH)
    earlier = fitted(before)
    lexicon = fitted(used)
    wanted = most
    while True:
        grown = most if size else min(int(used * GROWTH), wanted)
        further = encoded(used, grown)
        held_out = X[rows[used:grown]], further
        fit = _held_out_fit(lexicon, *held_out)
        # The fit rises with the logarithm of the sample, so the gain of one more text falls.
        slope = (fit - _held_out_fit(earlier, *held_out)) / np.log(used / before)
        wanted = min(int(slope * texts / WORTH_ENCODING_ALL), most)
        vectors = np.concatenate([vectors, further])
        before, used = used, grown
        earlier, lexicon = lexicon, fitted(used)
        if fit > GOOD_FIT or wanted < LEAST_GROWTH * used:
            break
    if size is None and fit < POOR_FIT and texts <= MOST_TO_ENCODE:
        return None
    # A pair that the sample lacks has learned nothing.
    kept = np.count_nonzero(lexicon.vectors, axis=1) > 0
    kept[list(words.values())] = True
    parts = {name: getattr(lexicon, name)[kept] for name in ("hashes", "weights", "vectors")}
    return Distilled(lexicon.replaced(**parts), rows[:used], vectors, fit)
