"""Vectors for words, such that a document's theme is the direction of its words' sum.

Singular vectors are ruled by common words, and say next to nothing of rare ones. So they only
place the documents; each word then takes the mean direction of the documents that use it.
"""

from dyadica.engine import dense
from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.matrix import Array
from dyadica.engine.operations import TINY, product
from dyadica.models.clustering.points import column_totals, entries, unit_rows
from dyadica.models.factorisation.svd import leading_subspace

PASSES = 3
DAMPING = 3.0  # a word is credited with this many further, typical uses that point nowhere


def _place(block: Block, V: Array) -> tuple[Array, Array, float]:
    X, block.W = block.X, unit_rows(product(block.X, V))
    sizes = X
    if dense.total(X, lambda values: values < 0):
        sizes = X.with_values(abs(X.data)) if dense.is_sparse(X) else abs(X)
    uses = column_totals(sizes, dense.full((len(block.rows), 1), 1, V))
    return dense.column_sums(block.W), uses, entries(block)


def _gather(block: Block, mean: Array) -> Array:
    return column_totals(block.X, unit_rows(block.W - dense.asarray_like(mean, block.W)))


def word_vectors(data: Blocks, rank: int, seed: int) -> Array:
    """Columns x rank, on the data's device."""
    V = leading_subspace(data, min(rank, *data.shape), seed, PASSES)[1]
    directions, uses, count = data.sum(_place, V)
    vectors = data.sum(_gather, directions / data.shape[0])
    vectors /= uses + (DAMPING * dense.total(uses) / max(count, 1) + TINY)
    data.release()
    return vectors
