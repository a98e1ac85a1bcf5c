"""Whether documents have a query's words in its order."""

import numpy as np
from numpy import ndarray

from dyadica.engine.cpu.compiler import kernel

ANYWHERE, NEARLY_IN_ORDER, IN_ORDER = range(3)
MOST_BETWEEN = 1  # words between two of the query's, for it to be nearly in order


@kernel
def _mark(
    stream: ndarray, ends: ndarray, query: ndarray, between: int, latest: ndarray, found: ndarray
) -> None:
    """`latest[j]` is where the query's first j + 1 words were last seen to end."""
    start = 0
    for document in range(len(ends)):
        matched = 0
        for at in range(start, ends[document]):
            if stream[at] < 0:
                continue
            for j in range(min(matched, len(query) - 1), -1, -1):
                if query[j] == stream[at] and (j == 0 or at - latest[j - 1] <= between + 1):
                    latest[j] = at
                    matched = max(matched, j + 1)
        found[document] = matched == len(query)
        start = ends[document]


def tiers_of(stream: ndarray, ends: ndarray, query: ndarray) -> ndarray:
    """For documents that end at `ends` in a stream of word numbers, with -1 for other words."""
    found = np.empty((2, len(ends)), np.bool_)
    for between, out in zip((MOST_BETWEEN, 0), found, strict=True):
        _mark(stream, ends, query, between, np.empty(len(query), np.int64), out)
    return found.sum(axis=0)


def ahead(scores: ndarray, tiers: ndarray) -> ndarray:
    """Scores that put each tier before those below it. One that is there keeps its own."""
    scores = scores.copy()
    for tier in NEARLY_IN_ORDER, IN_ORDER:
        members = tiers == tier
        bar = scores[tiers < tier].max(initial=0)
        if members.any() and scores[members].min() <= bar:
            scores[members] = bar + (1 - bar) * np.maximum(scores[members], 0.01)
    return scores
