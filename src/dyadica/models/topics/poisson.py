"""Poisson factor analysis with a beta-negative-binomial prior (Zhou, Hannah, Dunson and Carin):

    x ~ Poisson(weights @ topics),  topic ~ Dirichlet(a),  weight ~ Gamma(r, p / (1 - p)),
    r ~ Gamma(1, 1),  p ~ Beta(1 / K, 1 - 1 / K),  with r and p for each of at most K topics.

Absent entries are zeros. The fit is the EM form of their Gibbs sampler: each draw gives way to
its mean. The prior switches off a topic that loses its tokens, but EM never empties one of two
copies of a topic, as each fits its own share of the noise. So the first part of the fit holds
some tokens back, and merges every pair of topics that predicts them about as well as one.
"""

from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np

from dyadica.engine import dense
from dyadica.engine.blocks import Blocks
from dyadica.engine.distributed.shards import Shards
from dyadica.engine.matrix import HostMatrix, Sparse, as_sparse
from dyadica.engine.operations import FLOOR, TINY, sampled
from dyadica.engine.threads import parallel_map
from dyadica.messages import check_number
from dyadica.models.factorisation.nmf import OVERSHOOT
from dyadica.models.fitting import Fit, FitOptions
from dyadica.models.topics.counts import CountSolver, CountState, Shares
from dyadica.models.topics.held_out import split_tokens

FIRST_MERGE = 25
MERGE_EVERY = 10
LEARN_EVERY = 5
HELD_OUT_SHARE = 0.1
MOST_HELD_OUT = 100_000
WORTH_A_TOPIC = 0.003  # a pair is merged unless that raises held-out perplexity by this share
PARTNERS = 2  # that each topic is tried with
LEAST_TOKENS = 0.5  # a topic with fewer is switched off
Pair = tuple[int, int]


def _apartness(counts: np.ndarray) -> np.ndarray:
    """1 minus the squared Bhattacharyya overlap of each pair of columns."""
    overlap = dense.gram(np.sqrt(counts))
    return 1 - overlap**2 / np.outer(np.diag(overlap), np.diag(overlap))


def mergers(unseen: Sparse, weights: np.ndarray, topics: np.ndarray, free: set[int]) -> list[Pair]:
    """Disjoint pairs of the free topics that predict the unseen tokens about as well as one."""
    totals = dense.column_sums(weights)
    apart = _apartness(weights) * _apartness(topics)
    nearest = {i: sorted(free - {i}, key=apart[i].__getitem__)[:PARTNERS] for i in free}
    pairs = sorted({(min(i, j), max(i, j)) for i in free for j in nearest[i]})
    fitted = sampled(unseen, weights, topics) + TINY
    rows = unseen.by_entry(np.arange(len(weights)))
    columns = unseen.indices.astype(np.intp)

    def loss(pair: Pair) -> float:
        # Merging lowers the fitted rates by the outer product of these two contrasts.
        i, j = pair
        share = float(totals[i] / (totals[i] + totals[j]))
        by_row = weights[:, i] * (1 - share) - weights[:, j] * share
        change = by_row[rows] * (topics[:, i] - topics[:, j])[columns] / fitted
        return -float(unseen.data @ np.log(np.maximum(1 - change, 1e-6)))

    chosen = []
    free = set(free)
    for lost, pair in sorted(zip(parallel_map(loss, pairs), pairs, strict=True)):
        if lost <= WORTH_A_TOPIC * unseen.data.sum() and free.issuperset(pair):
            chosen.append(pair)
            free.difference_update(pair)
    return chosen


@dataclass(frozen=True, kw_only=True)
class PoissonSolver(CountSolver):
    name = "PoissonFactors"
    default_rank = 64
    prunes = True
    window = LEARN_EVERY
    portable = False

    max_iter: int = 300
    topic_word_prior: float = 0.05
    prune: bool = True
    unseen: Sparse | None = None  # set for the first part of the fit

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("topic_word_prior", self.topic_word_prior, 1e-9, 1e9)

    def fit(self, X: HostMatrix | Shards, seed: int = 0, **options: Unpack[FitOptions]) -> Fit:
        if (
            not self.prune
            or self.unseen is not None
            or options.get("earlier")
            or isinstance(X, Shards)
        ):
            return super().fit(X, seed, **options)
        matrix = as_sparse(self.prepare(X)[1])
        share = min(HELD_OUT_SHARE, MOST_HELD_OUT / max(dense.total(matrix), 1))
        seen, unseen = split_tokens(matrix, share, seed)
        first = replace(self, unseen=unseen, tol=1).fit(seen, seed, **options)
        rest = replace(self, n_components=first.H.shape[1], prune=False)
        options["given"] = replace(first, W=None)
        return rest.fit(matrix, seed, **options)

    def plan(self, state: CountState, step: int) -> None:
        if not state.column_prior:
            shape = np.clip(state.tokens / (3 * state.shape[0] * self.k), 1e-4, 0.3)
            state.row_prior = np.full(self.k, shape)
            state.rates = np.full(self.k, 0.5)
        if step == 0 and state.fresh:
            state.steady_from = FIRST_MERGE
        forming = step < FIRST_MERGE and state.fresh  # heavy smoothing would starve young topics
        state.column_prior = min(self.topic_word_prior, 0.01 if forming else np.inf)
        state.overshoot = OVERSHOOT if step > 1 else 0
        state.learning = not forming and step % LEARN_EVERY == 2 and state.memory is None

    def learn(self, shares: Shares, state: CountState) -> None:
        documents = state.shape[0]
        r = state.row_prior
        tokens = np.maximum(state.sizes - len(state.H) * state.column_prior, 0)
        for _ in range(10):
            p = (1 / self.k + tokens) / (1 + tokens + documents * r)
            r = (1 + shares.tables) / (1 - documents * np.log1p(-np.minimum(p, 1 - 1e-9)))
        on = (tokens >= min(LEAST_TOKENS, tokens.max())) | (not self.prune)

        state.row_prior = np.where(on, r, FLOOR)
        state.rates = np.where(on, p, FLOOR)

    def iterate(self, data: Blocks, state: CountState) -> float:
        if self.unseen is not None and state.iteration == state.steady_from:
            W = data.row_factors()
            free = set(np.flatnonzero(state.rates > FLOOR).tolist())
            topics = state.H / dense.asarray_like(state.sizes, W)
            pairs = mergers(self.unseen, W * dense.asarray_like(state.rates, W), topics, free)
            for i, j in pairs:
                for merged in W.T, state.H.T, state.row_prior, state.sizes:
                    merged[i] += merged[j]
                W[:, j] = state.rates[j] = state.row_prior[j] = FLOOR
            state.steady_from += MERGE_EVERY if pairs else 0
        return super().iterate(data, state)

    def _row_result(self, W: np.ndarray, rates: np.ndarray) -> np.ndarray:
        return W * rates.astype(np.float32)

    def finish(self, data: Blocks, state: CountState) -> Fit:
        fit = super().finish(data, state)
        on = state.rates > FLOOR
        assert fit.W is not None
        fit.W = np.ascontiguousarray(fit.W[:, on])
        fit.H = np.ascontiguousarray(fit.H[:, on])
        fit.learned |= {name: fit.learned[name][on] for name in ("row_prior", "rates")}
        return fit
