"""The leading eigenvectors of a sparse symmetric matrix whose eigenvalues lie in [-1, 1].

Subspace iteration with a Chebyshev filter (Zhou and Saad): nearly all the work is products with a
block of vectors, and repeated eigenvalues, which a graph of loose parts has, do it no harm.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from dyadica.engine import dense
from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import product
from dyadica.engine.threads import serial_blas

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SMALL = 300  # a matrix of up to this many rows is solved directly
MOST_PRODUCTS = 3000
MOST_DEGREE = 200
GAIN = 3000.0
LEAST_GAP = 4e-5  # if a whole block of eigenvalues is this near 1, float32 cannot part them
NARROW_GAP = 0.01  # only a graph with many as near as this is safe to factor
Pairs = tuple[np.ndarray, np.ndarray]


def _filtered(
    A: Sparse, diagonal: np.ndarray, Q: np.ndarray, cutoff: float, degree: int
) -> np.ndarray:
    """T(A) Q for the Chebyshev polynomial T that stays within 1 on [-1, cutoff]."""
    values = A.data * (4 / (cutoff + 1))
    values[diagonal] += 2 * (1 - cutoff) / (cutoff + 1)
    twice = A.with_values(values)
    before = Q
    now = product(twice, Q)
    spare = dense.empty(Q.shape, Q)
    now *= 0.5
    for _ in range(degree - 1):
        product(twice, now, spare)
        spare -= before
        before, now, spare = now, spare, before
    return now


def _iterated(
    matrix: "csr_array", k: int, known: np.ndarray, seed: int, tol: float
) -> Pairs | None:
    """None if the eigenvalues crowd too closely below 1."""
    from scipy.sparse import eye_array

    size = matrix.shape[0]
    A = Sparse.from_scipy(matrix + 2 * eye_array(size))  # so that every diagonal entry is stored
    diagonal = np.flatnonzero(A.indices == A.by_entry(np.arange(size)))
    values = A.data.copy()
    values[diagonal] = matrix.diagonal()
    A = A.with_values(values)
    known = known.astype(np.float32)
    width = 16 * math.ceil((1.2 * k + 6) / 16)  # kernels take 16 at a time
    Q = dense.normal(size, width, (seed,), A)
    top = 1.0
    cutoff = 0.0
    products = 0
    while True:
        # No vector may outgrow the others by more than float32 can then take apart.
        growth = math.acosh(max(1 + 2 * (top - cutoff) / (cutoff + 1), 1 + 1e-9))
        degree = int(np.clip(math.acosh(GAIN) / growth, 2, min(MOST_DEGREE, 3 * products + 8)))
        Q = _filtered(A, diagonal, Q, cutoff, degree)
        products = products + degree
        if known.size:
            Q -= dense.multiply(known, dense.gram(known, Q))
        image = product(A, dense.orthonormalise(Q))
        found, rotation = (part[..., ::-1] for part in np.linalg.eigh(dense.gram(Q, image)))
        dense.multiply(Q, rotation, Q)
        errors = dense.multiply(image, rotation[:, :k]) - Q[:, :k] * found[:k].astype(np.float32)
        error = math.sqrt(dense.column_sums(errors**2).max())
        extent = found[0] - found[-1]
        # Eigenvalues in the bulk have no gap, and their vectors are noise at any accuracy.
        settled = error <= max(tol * max(found[k - 1] - found[-1], extent / 4), 1e-6)
        if 1 - found[-1] < LEAST_GAP or (products > MOST_PRODUCTS and 1 - found[-1] < NARROW_GAP):
            return None
        if settled or products > MOST_PRODUCTS:
            return found[:k], Q[:, :k].astype(np.float64)
        top = 1.0 if known.size else min(1.0, found[0] + 2 * error + extent / 4)
        # The cutoff keeps clear of the wanted values, even if all the block's are the same.
        cutoff = max(-0.9, min(found[-1], found[k - 1] - 0.05 * (top - found[k - 1])))


def _inverted(matrix: "csr_array", k: int, known: np.ndarray, seed: int) -> Pairs:
    """Lanczos on the inverse. A graph with tiny gaps has narrow cuts, so it factors cheaply."""
    from scipy.sparse import eye_array
    from scipy.sparse.linalg import LinearOperator, eigsh, splu

    size = matrix.shape[0]
    shift = 1 + 1e-9
    start = np.random.default_rng(seed).normal(size=size)

    def solve(vector: np.ndarray) -> np.ndarray:
        solved = factors.solve(vector - known @ (known.T @ vector))
        return solved - known @ (known.T @ solved)

    with serial_blas():  # the imports above may just have loaded SciPy's
        shifted = (shift * eye_array(size) - matrix).tocsc()
        factors = splu(shifted, "MMD_AT_PLUS_A", diag_pivot_thresh=0)
        inverse = LinearOperator(matrix.shape, solve, dtype=float)
        values, vectors = eigsh(inverse, k, v0=start, tol=1e-8)
    return shift - 1 / values[::-1], vectors[:, ::-1]


def leading_pairs(matrix: "csr_array", k: int, known: np.ndarray, seed: int, tol: float) -> Pairs:
    """The k greatest eigenvalues of a SciPy matrix, and their vectors as columns.

    `known` holds orthonormal vectors of eigenvalue 1, which come first. Each other vector is found
    to within an angle of about `tol`.
    """
    size = matrix.shape[0]
    wanted = k - known.shape[1]
    if wanted <= 0:
        return np.ones(k), known[:, :k]
    if size <= max(SMALL, 4 * k):
        values, vectors = np.linalg.eigh(matrix.toarray() - 3 * known @ known.T)
        values = values[::-1][:wanted]
        vectors = vectors[:, ::-1][:, :wanted]
    else:
        pairs = _iterated(matrix, wanted, known, seed, tol)
        values, vectors = pairs or _inverted(matrix, wanted, known, seed)
    vectors = vectors * np.where(vectors.max(axis=0) >= -vectors.min(axis=0), 1, -1)
    return np.concatenate([np.ones(k - wanted), values]), np.hstack([known, vectors])
