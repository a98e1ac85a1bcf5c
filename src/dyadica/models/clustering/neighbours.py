"""Each row's nearest others, without comparing every pair.

The rows are dealt into cells by k-means on a dense sketch of them. A row belongs to its nearest
cell, and is a candidate in its nearest few. The members of a cell are then compared exactly with
its candidates, so the time grows about as the rows do.
"""

from collections.abc import Callable

import numpy as np

from dyadica.engine.blocks import Blocks
from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import Ranked, product
from dyadica.engine.threads import parallel_map, serial_blas
from dyadica.messages import silenced
from dyadica.models import similarity
from dyadica.models.clustering.kmeans import KMeansSolver
from dyadica.models.clustering.points import unit_rows
from dyadica.models.factorisation.svd import leading_subspace
from dyadica.models.fitting import Fit
from dyadica.models.similarity import Points

MOST_EXACT = 20_000  # rows
CELL_ROWS = 256
PROBES = 8
TRAINING_ROWS = 32  # for each cell
TRAINING_STEPS = 4
SKETCH_RANK = 64
SKETCH_PASSES = 2

# Queries, rows, how many, and the rows to pass over: as `similarity.by_cosine`.
Search = Callable[[Points, Points, int, Sparse], Ranked]


def _sketch(rows: Points, seed: int) -> np.ndarray:
    if rows.factors is not None:
        return rows.factors
    assert rows.words is not None
    rank = min(SKETCH_RANK, *rows.words.shape)
    directions = leading_subspace(Blocks(rows.words), rank, seed, SKETCH_PASSES)[1]
    return unit_rows(product(rows.words, directions))


def _candidates(sketch: np.ndarray, n: int, seed: int) -> tuple[Sparse, Sparse]:
    """Cells x rows, for the members and for the candidates."""
    size = len(sketch)
    cells = max(PROBES, size // max(CELL_ROWS, 4 * n, int(size**0.5) // 2))
    sample = sketch[np.random.default_rng(seed).permutation(size)[: TRAINING_ROWS * cells]]
    solver = KMeansSolver(n_components=cells, max_iter=TRAINING_STEPS, tol=0)
    with silenced():
        centres = solver.fit(sample, given=Fit(sample[:cells].T), widen=False).H
    as_points = Points(None, np.ascontiguousarray(centres.T))
    probed = similarity.by_distance(Points(None, sketch), as_points, PROBES, None, empty_too=True)[
        0
    ]
    members = similarity.one_per_row(probed[:, 0], cells)
    return members.T, Sparse.from_ranked(probed, np.ones(probed.shape), cells).T


def nearest_others(
    rows: Points, n: int, search: Search, seed: int = 0, most_exact: int | None = None
) -> Ranked:
    """What `search` finds for each row among the rest: exactly for few rows, and else nearly."""
    size = len(rows.squares)
    if size <= (most_exact or MOST_EXACT):
        return search(rows, rows, n, similarity.one_per_row(np.arange(size), size))
    with serial_blas():
        members, candidates = _candidates(_sketch(rows, seed), n, seed)
    found = np.full((size, n), -1, np.int32)
    scores = np.zeros((size, n), np.float32)

    def in_cell(cell: int) -> None:
        own, others = (each[cell : cell + 1].indices for each in (members, candidates))
        itself = similarity.one_per_row(np.searchsorted(others, own), len(others))
        places, best = search(rows[own], rows[others], n, itself)
        found[own, : places.shape[1]] = np.where(places >= 0, others[places], -1)
        scores[own, : places.shape[1]] = best

    parallel_map(in_cell, np.flatnonzero(members.row_lengths).tolist())
    return found, scores
