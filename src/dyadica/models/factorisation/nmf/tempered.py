"""A start for the KL loss, from a quick least-squares NMF of tempered counts.

Squared error on raw counts is ruled by long rows and common columns. With those toned down it ranks
factors much as the likelihood does, and coordinate descent sorts them out far sooner than EM.
"""

from dyadica.engine import dense
from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.matrix import Array, Matrix
from dyadica.engine.operations import TINY
from dyadica.engine.weighting import row_sums
from dyadica.models.factorisation import starts, svd
from dyadica.models.factorisation.nmf.solvers import FrobeniusSolver, NMFState, Penalty

POWER = 0.56  # of each count
SCALING = 0.28  # the power of its row's and its column's totals that it is divided by
SUBSPACE_PASSES = 2
ITERATIONS = 10


def _tempered(block: Block, column_scales: Array) -> Matrix:
    X = block.X
    if not dense.is_sparse(X):
        return X**POWER * (X.sum(1)[:, None] + TINY) ** -SCALING * column_scales
    scales = X.by_entry((row_sums(X) + TINY) ** -SCALING) * column_scales[X.indices]
    return X.with_values(X.data**POWER * scales)


def tempered_factors(data: Blocks, k: int, seed: int) -> Array:
    """Columns x k, each summing to 1."""
    scales = dense.asarray_like((data.sum(svd.column_totals) + TINY) ** -SCALING, data.X)
    tempered = data.derive(_tempered, scales)
    H = starts.nndsvd_start(tempered, k, seed, 0, SUBSPACE_PASSES)
    state = NMFState(H, data.shape, Penalty(0, 0), Penalty(0, 0), summary=dense.gram(H))
    solver = FrobeniusSolver(n_components=k)
    for state.iteration in range(ITERATIONS):
        solver.global_step(tempered.sum(solver.local_step, state), state)
    H /= scales[:, None]
    return dense.scale_columns(H, 1 / (dense.column_sums(H) + TINY))
