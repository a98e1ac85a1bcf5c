"""Choosing ALS's penalty on held-out entries of its own training data.

The best penalty grows with an item's customers, so a sample of the users would not show it. All of
them are fitted, wherever they lie, and each penalty goes on from the factors of the last.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.devices import Device
from dyadica.engine.distributed.placement import run_on_blocks
from dyadica.engine.distributed.shards import blockwise, in_order
from dyadica.engine.matrix import Sparse, gathered
from dyadica.evaluation.ranking import user_scores
from dyadica.evaluation.validation import list_length
from dyadica.models.ranking.base import FitContext
from dyadica.models.ranking.blend.folds import ITEMS_HELD_OUT, LEAST_USERS
from dyadica.models.ranking.latent import ALS

TESTED_USERS, MOST_TESTED_SHARE, MOST_TESTED_ENTRIES = 3000, 0.5, 500_000
FIRST_ITERATIONS, LATER_ITERATIONS = 6, 3
STEP, MOST_STEPS = 2.0, 8
STANDARD_ERRORS = 1  # by which a penalty must beat the usual one


class Penalties(NamedTuple):
    scores: dict[float, float]  # NDCG, with the usual penalty first
    best: float


def _mixed(keys: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64."""
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        keys = (keys ^ keys >> np.uint64(shift)) * np.uint64(factor)
    return keys ^ keys >> np.uint64(31)


def _split(X: Sparse, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The tested rows, and marks for their hidden entries.

    Chance is a hash of a row's items, so it does not matter how the rows are cut into blocks.
    """
    by_item = np.random.default_rng(seed).integers(2**64, size=X.shape[1], dtype=np.uint64)
    rows = np.flatnonzero(X.row_lengths)
    keys = _mixed(np.add.reduceat(by_item[X.indices], X.indptr[rows]))
    drawn = keys < share * 2.0**64
    starts, places = gathered(X.indptr, rows := rows[drawn])
    lengths = np.diff(starts)
    is_hidden = _mixed(keys[drawn].repeat(lengths) + by_item[X.indices[places]])
    is_hidden = is_hidden < ITEMS_HELD_OUT * 2.0**64
    counts = np.add.reduceat(is_hidden, starts[:-1], dtype=np.intp)
    is_tested = (counts > 0) & (counts < lengths)
    hidden = np.zeros(X.nnz, bool)
    hidden[places] = is_hidden & is_tested.repeat(lengths)
    return rows[is_tested], hidden


def _shown(share: float, seed: int, X: Sparse) -> Sparse:
    return X.where(~_split(X, share, seed)[1])


def _entries(block: Block) -> int:
    return block.X.nnz


def _tested(block: Block, share: float, seed: int) -> list[tuple[int, tuple[Sparse, Sparse]]]:
    rows, hidden = _split(block.X, share, seed)
    return [(block.rows.start, (block.X.where(~hidden)[rows], block.X.where(hidden)[rows]))]


def _test(counts: Sparse, seed: int, device: Device) -> tuple[float, Sparse, Sparse]:
    """The share of users that is drawn, and their shown and hidden entries."""

    def draw(data: Blocks) -> tuple[float, Sparse, Sparse]:
        limits = TESTED_USERS / data.shape[0], MOST_TESTED_ENTRIES / max(data.sum(_entries), 1)
        share = min(MOST_TESTED_SHARE, *limits)
        shown, hidden = zip(*in_order(data.sum(_tested, share, seed)), strict=True)
        return share, Sparse.stacked(list(shown)), Sparse.stacked(list(hidden))

    return run_on_blocks(counts, "cpu" if isinstance(counts, Sparse) else device, 0, draw, None)


def choose_penalty(ranker: ALS, counts: Sparse, context: FitContext) -> Penalties | None:
    """From the usual one, doubled or else halved while that helps. None with too few users."""
    share, shown, hidden = _test(counts, context.seed, ranker.device)
    if shown.shape[0] < LEAST_USERS:
        return None
    train, n = blockwise(partial(_shown, share, context.seed), counts), list_length(shown.shape[1])
    here, ndcgs = replace(ranker, device="cpu"), {}

    def tried(penalty: float | None, start: np.ndarray | None) -> tuple[float, np.ndarray]:
        most = FIRST_ITERATIONS if start is None else LATER_ITERATIONS
        brief = replace(ranker, regularization=penalty, max_iter=min(most, ranker.max_iter))
        learned = brief.fit(train, FitContext(context.seed, start=start))
        lists = here.scorer(learned).best(here.profiles(shown, learned, None), n, shown, None)[0]
        ndcgs[penalty := float(learned["penalty"])] = user_scores(lists, hidden, n)["ndcg"]
        return penalty, learned["H"]

    usual, H = tried(None, None)
    best = usual
    for step in STEP, 1 / STEP:
        for _ in range(MOST_STEPS):
            penalty, later = tried(float(f"{best * step:.3g}"), H)
            if ndcgs[penalty].mean() <= ndcgs[best].mean():
                break
            best, H = penalty, later
        if best != usual:
            break
    gains = ndcgs[best] - ndcgs[usual]
    is_sure = gains.mean() > STANDARD_ERRORS * gains.std() / np.sqrt(len(gains))
    scores = {penalty: float(each.mean()) for penalty, each in ndcgs.items()}
    return Penalties(scores, best if is_sure else usual)
