"""Starting factors for non-negative models. Each sets the blocks' W and returns H."""

import numpy as np

from dyadica.engine import dense
from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.matrix import Array
from dyadica.engine.operations import TINY, product
from dyadica.messages import InputError
from dyadica.models.factorisation.svd import leading_subspace

ROW_STREAM = 1
COLUMN_STREAM = 2


def data_total(block: Block) -> float:
    return dense.total(block.X)


def uniform_between(
    rows: range, k: int, key: tuple[int, int], low: float, high: float, like: Array
) -> Array:
    factors = dense.scale_columns(dense.uniform(rows, k, key, like), high - low)
    factors += low
    return factors


def _random_rows(block: Block, k: int, seed: int, low: float, high: float) -> None:
    block.W = uniform_between(block.rows, k, (seed, ROW_STREAM), low, high, block.X)


def random_start(data: Blocks, k: int, seed: int, low: float, high: float) -> Array:
    """Both factors uniform between two bounds."""
    data.sum(_random_rows, k, seed, low, high)
    return uniform_between(range(data.shape[1]), k, (seed, COLUMN_STREAM), low, high, data.X)


def given_rows(block: Block, W: Array) -> None:
    block.W = dense.copy_of(W[block.rows.start : block.rows.stop], block.X)


def _signed_squares(A: Array) -> np.ndarray:
    """Each column's sum of squares over its positive entries, and over its negative ones."""
    xp = dense.namespace(A)

    def chunk(a: Array) -> np.ndarray:
        above = xp.clip(a, 0, None)
        return np.stack([dense.column_sums(part * part) for part in (above, a - above)])

    return dense.by_rows(chunk, A)


def _project(block: Block, V: Array) -> np.ndarray:
    block.W = product(block.X, V)
    return _signed_squares(block.W)


def _keep_positive(A: Array, factors: np.ndarray, fill: float) -> None:
    factors = dense.asarray_like(factors, A)
    xp = dense.namespace(A)

    def chunk(a: Array) -> None:
        a[...] = xp.clip(a * factors, fill, None)

    dense.by_rows(chunk, A)


def _keep_positive_rows(block: Block, factors: np.ndarray, fill: float) -> None:
    _keep_positive(block.W, factors, fill)


def nndsvd_start(data: Blocks, k: int, seed: int, fill: float, passes: int = 5) -> Array:
    """The stronger sign of each pair of singular vectors (Boutsidis and Gallopoulos).

    Entries below `fill` are raised to it.
    """
    if k > min(data.shape):
        raise InputError(f"An NNDSVD start allows at most {min(data.shape)} factors; got {k}.")
    V = leading_subspace(data, k, seed, passes=passes)[1]
    rows = np.sqrt(data.sum(_project, V))
    columns = np.sqrt(_signed_squares(V))
    stronger = np.argmax(rows * columns, axis=0)
    balance = np.sqrt((columns[stronger, range(k)] + TINY) / (rows[stronger, range(k)] + TINY))
    sign = 1 - 2 * stronger
    data.sum(_keep_positive_rows, sign * balance, fill)
    _keep_positive(V, sign / balance, fill)
    return V
