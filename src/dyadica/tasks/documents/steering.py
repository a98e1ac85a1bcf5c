"""Topics that grow from a user's seed words."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from dyadica.engine import dense
from dyadica.engine.matrix import Sparse, as_sparse
from dyadica.engine.operations import TINY, product
from dyadica.messages import InputError, say
from dyadica.models.fitting import Fit, Solver
from dyadica.models.topics.topic_quality import unit_columns
from dyadica.tasks.fits import reordered
from dyadica.text.vocabulary import Vocabulary

SEED_WEIGHT = 0.2  # of a seeded topic's start, on the seed words themselves
ANCHOR_TOKENS, ANCHOR_ENERGY = 0.15, 0.5
SeedWords = Mapping[str, Sequence[str]] | Sequence[Sequence[str]]


def named_seeds(seed_words: SeedWords | None) -> dict[str, list[str]]:
    if isinstance(seed_words, str):
        raise InputError("seed_words must hold a list of words for each topic to steer.")
    sets = seed_words.values() if isinstance(seed_words, Mapping) else seed_words or ()
    lists = [[words] if isinstance(words, str) else list(map(str, words)) for words in sets]
    if not all(lists):
        raise InputError("A set of seed words is empty.")
    names = seed_words if isinstance(seed_words, Mapping) else map(" ".join, lists)
    return dict(zip(map(str, names), lists, strict=True))


def seed_columns(seed_words: Mapping[str, list[str]], vocabulary: Vocabulary) -> list[list[int]]:
    from dyadica.text.counting import keys_of

    columns, found = vocabulary.columns, []
    for name, words in seed_words.items():
        keys = keys_of(words, vocabulary)
        found.append(sorted({columns[key] for key in keys if key in columns}))
        if not found[-1]:
            raise InputError(f"None of the seed words for {name!r} occurs in the corpus.")
        if absent := [word for word, key in zip(words, keys, strict=True) if key not in columns]:
            say("seed_words_absent", words=absent)
    return found


def check_seed_count(count: int, k: int) -> None:
    if count > k:
        raise InputError(f"There are {count} sets of seed words for {k} topics.")


def fit_steered(solver: Solver, X: Sparse, seeds: list[list[int]], seed: int, verbose: bool) -> Fit:
    """Fit with the first topics grown from the documents that use their seed words.

    A free fit comes first. Each seed replaces the topic most like it, so that no other topic
    competes for its theme.
    """
    from scipy.optimize import linear_sum_assignment

    from dyadica.models.topics.poisson import PoissonSolver

    if solver.signed:
        raise InputError("LSA cannot be steered by seed words. Choose another model.")
    free = solver.fit(X, seed, verbose=verbose)
    check_seed_count(len(seeds), free.H.shape[1])
    marks = np.zeros((X.shape[1], len(seeds)), np.float32)
    for topic, words in enumerate(seeds):
        marks[words, topic] = 1 / len(words)
    use = product(X, marks) / (X.row_lengths[:, None] + 20).astype(np.float32)
    profiles = product(X.T, use * use / (X.row_lengths[:, None] + 20).astype(np.float32))
    stress = SEED_WEIGHT if solver.takes_counts else SEED_WEIGHT / 10  # squares stress it anyway
    profiles = (1 - stress) * profiles / (profiles.sum(axis=0) + TINY) + stress * marks
    taken = linear_sum_assignment(unit_columns(profiles).T @ unit_columns(free.H), maximize=True)[1]
    order = np.concatenate([taken, np.setdiff1d(np.arange(free.H.shape[1]), taken)])
    start = reordered(free, solver.learns, order)
    start.H[marks.any(axis=1)] *= 0.01
    start.H[:, : len(seeds)] = (profiles + 1e-3 / len(profiles)) * start.H.sum(axis=0).mean()
    # A made-up document for each seed, as strong as part of a topic, keeps it from drifting.
    if solver.takes_counts:
        anchors = profiles * (ANCHOR_TOKENS * dense.total(X) / len(order))
    else:
        explained = max(dense.total(X, np.square) - 2 * free.losses[-1], 0)
        anchors = unit_columns(profiles) * np.sqrt(ANCHOR_ENERGY * explained / len(order))
    solver = replace(solver, n_components=len(order))
    if isinstance(solver, PoissonSolver):
        solver = replace(solver, prune=False)
    anchored = Sparse.stacked([X, as_sparse(anchors.T)])
    return solver.fit(anchored, seed, given=start, verbose=verbose)
