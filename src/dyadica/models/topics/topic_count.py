"""Choosing the number of topics by how well quick LDA fits predict tokens that were held back."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.models.clustering.levels import APART
from dyadica.models.topics.held_out import log_likelihood, split_tokens
from dyadica.models.topics.lda import LDASolver

WORTH_A_TOPIC = 0.004  # a topic must lower held-out perplexity by this share
HELD_OUT_SHARE = 0.15
ENOUGH_TOKENS = 5000
MOST_SPLITS = 8
MOST_ENTRIES = 1_000_000
MANY_ENTRIES = 500_000  # from here on, the search starts in the middle and its fits are shorter
MIDDLE = 32
MOST_TOPICS = 256
QUICK_ITERATIONS = 30
QUICKER_ITERATIONS = 18
RESOLUTION = 0.12  # the search ends when no gap beside the best k is wider than this share of it
COARSE_RESOLUTION = 0.2  # from the middle up, where fits are slow and the curve is flat


class Candidate(NamedTuple):
    k: int
    perplexity: float
    penalised: float  # the perplexity, raised by WORTH_A_TOPIC for each topic


def other_levels(tried: list[Candidate]) -> tuple[int | None, int | None]:
    """A coarser and a finer k than the first: the best if a topic were dearer, or cheaper."""

    def best(among: list[Candidate], worth: float) -> int | None:
        cost = {each.k: np.log(each.perplexity) + worth * each.k for each in among}
        return min(cost, key=cost.__getitem__, default=None)

    k = tried[0].k
    coarser = best([each for each in tried if APART * each.k <= k], 3 * WORTH_A_TOPIC)
    return coarser, best([each for each in tried if each.k >= APART * k], WORTH_A_TOPIC / 3)


def choose_k(
    X: Sparse, seed: int, advance: Callable[[str], None] = lambda _: None
) -> list[Candidate]:
    """Each k that was tried, best first. k grows while that pays; then the gaps are halved."""
    if X.nnz > MOST_ENTRIES:
        X = X[np.flatnonzero(np.random.default_rng(seed).random(X.shape[0]) < MOST_ENTRIES / X.nnz)]
    # A small corpus is split several times, as one split would decide by chance.
    count = int(np.clip(ENOUGH_TOKENS // (HELD_OUT_SHARE * X.data.sum() + 1), 1, MOST_SPLITS))
    splits = [split_tokens(X, HELD_OUT_SHARE, seed + split) for split in range(count)]
    most = max(1, min(MOST_TOPICS, min(X.shape) // 2))
    is_large = X.nnz > MANY_ENTRIES
    tried = {}

    def attempt(k: int) -> None:
        solver = LDASolver(
            n_components=k, max_iter=QUICKER_ITERATIONS if is_large else QUICK_ITERATIONS
        )
        fits = ((solver.fit(seen, seed), unseen) for seen, unseen in splits)
        loss = -np.mean([log_likelihood(unseen, fit.W, fit.H) for fit, unseen in fits])
        tried[k] = Candidate(k, float(np.exp(loss)), float(np.exp(loss + WORTH_A_TOPIC * k)))
        advance(f"tried {k}")

    def best() -> int:
        return min(tried, key=lambda k: (tried[k].penalised, k))

    attempt(min(MIDDLE if is_large else 2, most))
    # At small k, one step without gain may be chance.
    while max(tried) < most and (best() == max(tried) or max(tried) < min(16, 4 * best())):
        attempt(min(max(tried) * (4 if max(tried) < 32 else 3) // 2, most))
    while min(tried) > max(2, best() / APART):
        attempt(max(2, min(tried) // 2))
    while True:
        k = best()
        sides = [
            side for side in ([j for j in tried if j < k], [j for j in tried if j > k]) if side
        ]
        nearest = [min(side, key=lambda j: abs(j - k)) for side in sides]
        resolution = COARSE_RESOLUTION if is_large and k >= MIDDLE else RESOLUTION
        wide = [j for j in nearest if abs(j - k) > max(1, resolution * max(j, k))]
        if not wide:
            return sorted(tried.values(), key=lambda candidate: (candidate.penalised, candidate.k))
        attempt(round(np.sqrt(k * max(wide, key=lambda j: abs(np.log(j / k))))))
