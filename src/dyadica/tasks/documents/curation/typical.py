"""The documents that show a group best, and differ from each other."""

import numpy as np

from dyadica.engine.operations import best_of
from dyadica.tasks.base import needed
from dyadica.tasks.documents.state import DocumentState

NEAR_COPY = 0.8  # the cosine of two texts' words
CANDIDATES = 8  # for each place, at first
MOST_CANDIDATES = 4000


def _varied(state: DocumentState, rows: np.ndarray, n: int) -> list[int]:
    """The first n that share no document, and hardly their words, with an earlier one."""
    store = needed(state.store)
    words = state.terms.tf_idf(store.counts[rows])
    documents = store.runs.documents[rows]
    entry_rows = words.by_entry(np.arange(len(rows)))
    is_open = np.ones(len(rows), np.bool_)
    chosen: list[int] = []
    while len(chosen) < n and is_open.any():
        at = int(is_open.argmax())
        chosen.append(int(rows[at]))
        own = words[at : at + 1]
        spread = np.bincount(own.indices, own.data, words.shape[1])
        cosines = np.bincount(entry_rows, words.data * spread[words.indices], len(rows))
        is_open &= (cosines < NEAR_COPY) & (documents != documents[at])
    return chosen


def typical_rows(state: DocumentState, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Groups, and up to n rows for each, best first."""
    rows = state.distinct[~state.placed.misfits[state.distinct]]
    typicality = state.typicality()
    found = []
    for group in state.live if len(rows) else ():
        scores = typicality[rows, group][None]
        wanted = n
        while True:
            wanted *= CANDIDATES
            best, values = best_of(scores, wanted)
            candidates = rows[best[values > 0]]
            chosen = _varied(state, candidates, n)
            if len(chosen) == n or len(candidates) < wanted or wanted >= MOST_CANDIDATES:
                break
        found += [(group, row) for row in chosen]
    groups, rows = np.array(found, np.int64).reshape(-1, 2).T
    return groups, rows
