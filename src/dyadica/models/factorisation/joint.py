"""Joint NMF: views X_m of the same rows share W >= 0, and each has its own H_m >= 0. Minimise

    sum_m weight_m |X_m - W H_m'|^2 / (2 |X_m|^2)

A row that is all zero in a view is missing from it, and all but leaves that view's term. In the
other rows absent entries are zeros. It is NMF of the views side by side, each of them scaled.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypedDict, Unpack

import numpy as np
from scipy import sparse

from dyadica.engine import dense
from dyadica.engine.matrix import HostMatrix, Matrix, Sparse, checked
from dyadica.messages import DyadicaError, InputError, check_number
from dyadica.models.factorisation.nmf.patches import Patches, PatchSolver
from dyadica.models.fitting import Fit


class LoopSettings(TypedDict, total=False):
    n_components: int | None
    max_iter: int
    n_init: int
    tol: float


def _checked(views: Sequence[HostMatrix]) -> list[tuple[Matrix, float]]:
    matrices = []
    for number, view in enumerate(views):
        try:
            matrices.append(checked(view, non_negative=True, rescale=True))
        except DyadicaError as error:
            raise InputError(f"View {number}: {error}") from None
    if len({view.shape[0] for view in views}) > 1:
        counts = ", ".join(f"{view.shape[0]:,}" for view in views)
        raise InputError(f"The views must have the same rows; they have {counts}.")
    return matrices


def _side_by_side(views: Sequence[Matrix], scales: Sequence[float]) -> tuple[HostMatrix, Patches]:
    present = [X.row_lengths > 0 if isinstance(X, Sparse) else X.any(axis=1) for X in views]
    known, groups = np.unique(np.column_stack(present), axis=0, return_inverse=True)
    owners = np.repeat(np.arange(len(views)), [X.shape[1] for X in views])
    parts = [
        (X.to_scipy() if isinstance(X, Sparse) else X) * float(scale)
        for X, scale in zip(views, scales, strict=True)
    ]
    if any(map(sparse.issparse, parts)):
        stacked = sparse.hstack([sparse.csr_array(part) for part in parts], format="csr")
    else:
        stacked = np.hstack(parts)
    return stacked, Patches(groups.reshape(-1), owners, known)


def fit_views(
    views: Sequence[HostMatrix],
    weights: Sequence[float] | np.ndarray | None,
    seed: int,
    H: np.ndarray | None = None,
    verbose: bool = False,
    **rest: Unpack[LoopSettings],
) -> Fit:
    """H is the views' own H_m, one below another, in the views' own units."""
    weights = np.ones(len(views)) if weights is None else weights
    if np.shape(weights) != (len(views),):
        raise InputError(f"view_weights must hold a number for each of the {len(views)} views.")
    for weight in weights:
        check_number("A view's weight", weight, 1e-12, 1e12)
    matrices, units = zip(*_checked(views), strict=True)
    rows = views[0].shape[0]
    sizes = np.array([view.shape[1] for view in views])
    energies = np.array([dense.total(X, np.square) or 1.0 for X in matrices])
    scales = np.sqrt(rows * np.asarray(weights) / energies)  # a typical row then has length 1
    stacked, patches = _side_by_side(matrices, scales)
    by_column = np.repeat(scales / units, sizes)[:, None]
    if H is not None and len(H) != len(by_column):
        raise InputError(f"The starting H must have {len(by_column)} columns; got {len(H)}.")
    given = None if H is None else Fit(H * by_column)
    fit = PatchSolver(patches=patches, **rest).fit(stacked, seed, given=given, verbose=verbose)
    H = fit.H / by_column
    error = fit.learned["error"] / np.sqrt(rows)
    return replace(
        fit,
        H=H.astype(np.float32) if set(units) == {1} else H,
        learned=fit.learned | {"scales": scales / units, "sizes": sizes, "error": error},
        losses=[loss / rows for loss in fit.losses],
    )


def transform_views(views: Sequence[HostMatrix | None], fit: Fit) -> np.ndarray:
    """Each row's W, from the views that it has. A view that is None is missing for every row."""
    sizes = fit.learned["sizes"]
    scales = fit.learned["scales"]
    given = [view for view in views if view is not None]
    if len(views) != len(sizes) or not given:
        raise InputError(f"Give {len(sizes)} views, with None for some that are missing.")
    blank = (sparse.csr_array((given[0].shape[0], size), dtype=np.float32) for size in sizes)
    filled = [empty if view is None else view for view, empty in zip(views, blank, strict=True)]
    for number, (view, size) in enumerate(zip(filled, sizes, strict=True)):
        if view.shape[1] != size:
            raise InputError(f"View {number} must have {size} columns; got {view.shape[1]}.")
    matrices, units = zip(*_checked(filled), strict=True)
    stacked, patches = _side_by_side(matrices, scales * units)
    H = (fit.H * np.repeat(scales, sizes)[:, None]).astype(np.float32)
    return PatchSolver(
        patches=patches, unknown_weight=float(fit.learned["unknown_weight"])
    ).transform(stacked, Fit(H))
