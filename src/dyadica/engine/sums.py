"""Operations on the rows of A B, for sparse A and B on the CPU.

Only `row_times` costs more for a wider B. A process works out its first few rows in NumPy, so that
a single query loads no kernel, and later ones by kernels that give the same bits. Columns of -1,
with which `top_sums` ends a short list, are allowed wherever they are taken.
"""

from functools import cache
from importlib import import_module
from types import ModuleType

import numpy as np

from dyadica.engine import quotas
from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import FEW_ROWS, Ranked, best_of

_steps_before_kernels = 100
MANY_TERMS = 1 << 21  # which take NumPy longer than a kernel takes to load


def prefer_kernels() -> None:
    """For a process that is going to answer many queries."""
    global _steps_before_kernels
    _steps_before_kernels = 0


def _kernels_pay() -> bool:
    """Whether this process has taken so many small steps that more are likely to come."""
    global _steps_before_kernels
    if _steps_before_kernels <= 0:
        return True
    _steps_before_kernels -= 1
    return False


@cache
def _kernels() -> ModuleType:
    return import_module("dyadica.engine.cpu.sums")


def _conform(A: Sparse, B: Sparse, columns: np.ndarray) -> np.ndarray:
    columns = np.ascontiguousarray(columns, np.int32)
    if len(columns) == 1:  # NumPy takes longer to start
        cells = [0, *columns[0].tolist()]
        in_range = min(cells) >= -1 and max(cells) < B.shape[1]
    else:
        in_range = columns.min(initial=0) >= -1 and columns.max(initial=0) < B.shape[1]
    if A.shape != (len(columns), B.shape[0]) or not in_range:
        raise ValueError(f"Columns of {columns.shape} do not fit {A.shape} times {B.shape}.")
    return columns if columns.flags.writeable else columns.copy()


def _terms(row: Sparse, B: Sparse) -> tuple[Sparse, np.ndarray]:
    """A row of B for each of the row's entries, and its values times that entry, exactly."""
    reached = B[row.indices]
    return reached, reached.data * reached.by_entry(row.data.astype(np.float64))


def term_count(rows: np.ndarray, B: Sparse) -> int:
    """How many entries these rows of B have."""
    return int((B.indptr[rows + 1] - B.indptr[rows]).sum())


def row_times(row: Sparse, B: Sparse) -> np.ndarray:
    """One row of A B in full, summed in double precision."""
    if row.shape != (1, B.shape[0]):
        raise ValueError(f"A row of {row.shape} does not fit {B.shape}.")
    if _kernels_pay() or term_count(row.indices, B) > MANY_TERMS:
        return _kernels().row_times(row, B)
    reached, terms = _terms(row, B)
    return np.bincount(reached.indices, terms, B.shape[1]).astype(np.float32)


def _first_allowed(order: np.ndarray, allowed: np.ndarray | None, count: int) -> np.ndarray:
    if allowed is None:
        return order[:count]
    head = order[: 2 * count]
    found = head[allowed[head]]
    return found[:count] if len(found) >= count else order[allowed[order]][:count]


def _top_of_row(
    row: Sparse,
    B: Sparse,
    linear: tuple[np.ndarray, np.ndarray],
    order: np.ndarray,
    n: int,
    exclude: Sparse,
    allowed: np.ndarray | None,
) -> Ranked:
    if _kernels_pay():
        return _kernels().top_of_row(row, B, linear, order, n, exclude, allowed)
    offsets, gains = linear
    terms, products = _terms(row, B)
    excluded = exclude.indices
    # A sum may be negative, so any column that has one may drop below those that have none.
    spare = n + len(excluded) + int(np.count_nonzero(products < 0))
    listed = np.concatenate([terms.indices, excluded, _first_allowed(order, allowed, spare)])
    if 16 * len(listed) > len(offsets):  # marking is then quicker than sorting
        is_listed = np.zeros(len(offsets), bool)
        is_listed[listed] = True
        columns = np.flatnonzero(is_listed)
        place_of = np.empty(len(offsets), np.int32)
        place_of[columns] = np.arange(len(columns))
        places = place_of[listed]
    else:
        columns, places = np.unique(listed, return_inverse=True)
    sums = np.bincount(places[: terms.nnz], products, len(columns)).astype(np.float32)
    scores = (offsets[columns] + gains[columns] * sums.astype(np.float64)).astype(np.float32)
    scores[places[terms.nnz : terms.nnz + len(excluded)]] = -np.inf
    if allowed is not None:
        scores[~allowed[columns]] = -np.inf
    best, top = best_of(np.append(scores, np.full(n, -np.inf, np.float32))[None], n)
    return np.where(best < 0, -1, np.append(columns, -1)[best]).astype(np.int32), top


def falling_order(values: np.ndarray) -> np.ndarray:
    return np.argsort(-values, kind="stable").astype(np.int32)


def top_sums(
    A: Sparse,
    B: Sparse,
    linear: tuple[np.ndarray, np.ndarray],
    order: np.ndarray,
    n: int,
    exclude: Sparse | None = None,
    allowed: np.ndarray | None = None,
) -> Ranked:
    """The n highest of offset + gain * (A B) in each row, as `top_n` gives them.

    `linear` holds each column's offset and gain, and `order` is `falling_order` of the offsets.
    """
    rows, width = A.shape[0], B.shape[1]
    exclude = exclude or Sparse.blank((rows, width))
    shapes = (
        linear[0].shape,
        linear[1].shape,
        order.shape,
        (order if allowed is None else allowed).shape,
    )
    if (A.shape[1], exclude.shape) != (B.shape[0], (rows, width)) or shapes != ((width,),) * 4:
        raise ValueError(f"The terms of {A.shape} times {B.shape} do not fit each other.")
    n = min(n, width)
    if rows == 1:
        return _top_of_row(A, B, linear, order, n, exclude, allowed)
    if not 0 < rows <= FEW_ROWS:
        order = _first_allowed(order, allowed, width)
        return _kernels().top_sums(A, B, linear, order, n, exclude, allowed)
    each = (
        _top_of_row(A[i : i + 1], B, linear, order, n, exclude[i : i + 1], allowed)
        for i in range(rows)
    )
    columns, scores = map(np.concatenate, zip(*each, strict=True))
    return columns, scores


def strongest(A: Sparse, B: Sparse, n: int, own: np.ndarray | None = None) -> Sparse:
    """The n largest positive entries in each row of A B, in no order, with ties to lower columns.

    `own` has a column for each row, which is passed over.
    """
    own = _conform(A, B, (np.full(A.shape[0], -1) if own is None else own)[:, None])[:, 0]
    return _kernels().strongest(A, B, max(1, min(n, B.shape[1])), own)


def sums_at(A: Sparse, B: Sparse, columns: np.ndarray) -> np.ndarray:
    """A B at some columns of each row."""
    return _kernels().sums_at(A, B, _conform(A, B, columns))


def code_products(X: Sparse, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """left right' at the entries of X, for eight-bit rows: a quarter as much to fetch as floats."""
    if X.shape != (len(left), len(right)) or left.shape[1] != right.shape[1]:
        raise ValueError(f"Rows of {left.shape} and {right.shape} do not fit {X.shape}.")
    left, right = (np.require(codes, np.int8, ["C", "W"]) for codes in (left, right))
    return _kernels().code_products(X, left, right)


def largest_terms(
    A: Sparse, B: Sparse, group: int, columns: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """What adds most to A B at some distinct columns of each row, whose entries are sorted.

    Every `group` consecutive columns of A are one source. Returns the sources with the largest
    positive parts, padded with -1, and those parts; both rows x columns x count.
    """
    columns = _conform(A, B, columns)
    if len(columns) > FEW_ROWS or _kernels_pay():
        return _kernels().largest_terms(A, B, group, columns, count)
    sources = np.full((*columns.shape, count), -1, np.int32)
    largest = np.zeros(sources.shape, np.float32)
    for i, wanted in enumerate(columns):
        row = A[i : i + 1]
        terms, products = _terms(row, B)
        is_wanted = np.isin(terms.indices, wanted)
        terms = terms.where(is_wanted)
        names, of_entry = np.unique(row.indices // group, return_inverse=True)
        by_column = np.argsort(wanted)
        places = by_column[np.searchsorted(wanted[by_column], terms.indices)]
        exact = np.zeros((len(wanted), len(names) + count))
        np.add.at(exact, (places, terms.by_entry(of_entry)), products[is_wanted])
        parts = exact.astype(np.float32)
        best = np.argsort(-parts, axis=1, kind="stable")[:, :count]
        largest[i] = np.take_along_axis(parts, best, axis=1)
        sources[i] = np.where(largest[i] > 0, np.pad(names, (0, count))[best], -1)
    return sources, largest


def fill_quotas(
    ranked: np.ndarray,
    labels: Sparse,
    limits: np.ndarray,
    exempt: np.ndarray,
    n: int,
    kept: np.ndarray,
) -> None:
    """Mark more of each row's columns as `kept`, the best first, until n are.

    One is passed over, unless `exempt`, if any of its `labels` has been kept as often as its limit.
    """
    in_range = ranked.max(initial=0) < labels.shape[0] and limits.shape == labels.shape[1:]
    if not (in_range and ranked.shape == exempt.shape == kept.shape):
        raise ValueError(f"Lists of {ranked.shape} do not fit labels of {labels.shape}.")
    fill = _kernels().fill_quotas if ranked.size >= 1000 or _kernels_pay() else quotas.fill
    used = np.zeros(len(limits), np.int32)
    fill(
        np.ascontiguousarray(ranked), (labels.indptr, labels.indices), limits, exempt, n, used, kept
    )
