"""Clusters and coordinates from the leading eigenvectors of a graph, D^-1/2 A D^-1/2.

Graphs are SciPy CSR arrays of float64. All of this runs on the CPU, in this process's memory.
"""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from dyadica.engine.blocks import Blocks
from dyadica.engine.matrix import Matrix, Sparse, as_sparse
from dyadica.engine.operations import TINY
from dyadica.engine.threads import get_threads, serial_blas
from dyadica.engine.weighting import weighted
from dyadica.messages import say
from dyadica.models import similarity
from dyadica.models.clustering.eigen import Pairs, leading_pairs
from dyadica.models.clustering.kmeans import KMeansSolver
from dyadica.models.clustering.neighbours import nearest_others
from dyadica.models.clustering.points import check_count, unit_rows
from dyadica.models.precision import as_float64, fits_dense
from dyadica.models.similarity import Points

if TYPE_CHECKING:
    from scipy.sparse import csr_array

STARTS_A_SEARCH = 4  # plain starts of k-means, which one search of ours is as good as
TREE_COLUMNS = 7  # up to here, a k-d tree is quicker than scoring every pair
CLUSTERING_TOL = 0.02
DIFFUSION_TOL = 1e-3
FAINTEST = 0.01
FINEST_SQUARE = 2.0**-16  # of a row's squared length: float32 gives a smaller one to about 1%
MOST_BLURRED = 0.1  # of the rows


def _nearest_by_tree(X: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    from scipy.spatial import KDTree

    distances, found = KDTree(X).query(X, range(1, n + 2), workers=get_threads())
    # Among copies of a row, it need not come first, nor at all.
    others = found != np.arange(len(X))[:, None]
    others[others.all(axis=1), -1] = False
    return found[others].reshape(len(X), n), distances[others].reshape(len(X), n) ** 2


def _nearest_by_products(rows: Points, n: int) -> tuple[np.ndarray, np.ndarray]:
    found, distances = nearest_others(rows, n, partial(similarity.by_distance, empty_too=True))
    return found, distances**2


def nearest(X: Matrix, n: int, cosine: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each row's n nearest others, and their squared distances; by `cosine`, between unit rows."""
    if isinstance(X, Sparse) and X.shape[1] > TREE_COLUMNS:
        X = weighted(X, None, damp=False) if cosine else X
        rows = Points(X, None)
    else:
        X = X.to_scipy().toarray() if isinstance(X, Sparse) else X
        X = unit_rows(X) if cosine else X
        if X.shape[1] <= TREE_COLUMNS:
            return _nearest_by_tree(X, n)
        rows = Points(None, (X - X.mean(axis=0)).astype(np.float32))
    if cosine and isinstance(X, Sparse):
        found, cosines = nearest_others(rows, n, similarity.by_cosine)
        return found, np.where(found >= 0, 2 - 2 * cosines, 0)
    found, squares = _nearest_by_products(rows, n)
    # Far from the rest, a row's neighbours all seem equally near to float32.
    blurred = squares[:, -1] < FINEST_SQUARE * rows.squares
    if blurred.mean() > MOST_BLURRED and fits_dense(Blocks(X)):
        return _nearest_by_tree(as_float64(X), n)
    return found, squares


def undirected(graph: Matrix) -> "csr_array":
    """The mean of a graph and its reverse."""
    graph = as_sparse(graph).to_scipy().astype(np.float64)
    graph = ((graph + graph.T) / 2).tocsr()
    graph.eliminate_zeros()
    return graph


def _scaled(graph: "csr_array", scales: np.ndarray) -> "csr_array":
    graph = graph.copy()
    graph.data *= np.repeat(scales, np.diff(graph.indptr)) * scales[graph.indices]
    return graph


def spectrum(
    graph: "csr_array", k: int, seed: int, tol: float, regularization: float = 0.0
) -> Pairs:
    """The k leading eigenvalues and vectors, after a share of the mean degree is added to each.

    Without that, each part that is cut off has an eigenvalue of 1. Larger parts come first.
    """
    from scipy.sparse.csgraph import connected_components

    degrees = graph.sum(axis=1)
    known = np.zeros((graph.shape[0], 0))
    if not regularization:
        parts = connected_components(graph, connection="strong")[1]  # the same here, and quicker
        sizes = np.bincount(parts, degrees > 0)
        largest = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        if len(largest) > k:
            say("graph_in_parts", parts=len(largest), k=k)
        known = unit_rows((parts == largest[:k, None]) * np.sqrt(degrees)).T
    degrees = degrees + regularization * degrees.mean()
    with serial_blas():
        return leading_pairs(_scaled(graph, np.maximum(degrees, TINY) ** -0.5), k, known, seed, tol)


def labels_from_vectors(vectors: np.ndarray, k: int, seed: int, n_init: int) -> np.ndarray:
    """k-means on the directions of the first k vectors' rows (Ng, Jordan and Weiss)."""
    rows = unit_rows(vectors[:, :k]).astype(np.float32)
    solver = KMeansSolver(n_components=k, n_init=-(-n_init // STARTS_A_SEARCH), tol=1e-4)
    return solver.fit(rows, seed, widen=False).row_factors[:, 0]


def spectral_labels(
    graph: "csr_array", k: int, seed: int, n_init: int, regularization: float = 0.0
) -> np.ndarray:
    check_count(k, graph.shape[0])
    if lone := int((np.diff(graph.indptr) == 0).sum()):
        say("rows_without_neighbours", rows=lone)
    return labels_from_vectors(
        spectrum(graph, k, seed, CLUSTERING_TOL, regularization)[1], k, seed, n_init
    )


def diffusion_map(kernel: "csr_array", k: int, alpha: float, steps: float, seed: int) -> Pairs:
    """Eigenvalues and coordinates (Coifman and Lafon), without the constant one.

    With all of them, distances are those between the rows of P^steps, for the random walk P on
    the kernel once each side is divided by its degree to the power `alpha`.
    """
    from scipy.sparse import diags_array

    kernel = (
        kernel + diags_array((kernel.sum(axis=1) == 0) * 1.0)
    ).tocsr()  # a lone node stays put
    kernel = _scaled(kernel, kernel.sum(axis=1) ** -alpha)
    values, vectors = spectrum(kernel, k + 1, seed, DIFFUSION_TOL)
    root = np.sqrt(kernel.sum(axis=1) / kernel.sum())
    # Where the graph is in parts, the constant vector is a mixture of theirs: turn it to the front.
    parts = max(1, int((values == 1).sum()))
    with serial_blas():
        turn = np.linalg.qr((root @ vectors[:, :parts])[:, None], "complete")[0]
        vectors[:, :parts] = vectors[:, :parts] @ turn
    return values[1:], vectors[:, 1:] / root[:, None] * np.abs(values[1:]) ** steps


def ties(graph: "csr_array", labels: np.ndarray, k: int) -> np.ndarray:
    """The weight of each node's edges into each group."""
    rows = np.repeat(np.arange(len(labels)), np.diff(graph.indptr))
    return np.bincount(rows * k + labels[graph.indices], graph.data, len(labels) * k).reshape(-1, k)


def modularity(graph: "csr_array", labels: np.ndarray) -> float:
    """The share of the edges' weight inside groups, less what chance would give their degrees."""
    inside = np.repeat(labels, np.diff(graph.indptr)) == labels[graph.indices]
    volumes = np.bincount(labels, graph.sum(axis=1)) / graph.sum()
    return float(graph.data[inside].sum() / graph.sum() - (volumes**2).sum())


def heat_kernel(
    found: np.ndarray, squares: np.ndarray, epsilon: float | None
) -> tuple["csr_array", float]:
    """exp(-squares / epsilon) where either row is the other's neighbour, and epsilon."""
    from scipy.sparse import eye_array

    reach = squares.max(axis=1)
    epsilon = epsilon or float(np.median(reach) or reach.max() or 1)
    # An outlier keeps a faint tie; cut off, it would take the first coordinate for itself.
    weights = np.maximum(np.exp(-squares / epsilon), FAINTEST)
    kernel = Sparse.from_ranked(found, weights, len(found)).to_scipy().astype(np.float64)
    return (kernel.maximum(kernel.T) + eye_array(len(found))).tocsr(), epsilon
