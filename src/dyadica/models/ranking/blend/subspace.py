"""The span of some hundreds of leading eigenvectors of A'A, at a small part of an SVD's cost.

A projection needs no single eigenvector, so any orthonormal basis will do. Random vectors are
multiplied by a polynomial in A'A that is small below the last eigenvalue wanted, a few at a time so
that they stay in the cache. Then they are made orthonormal, usually only once.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from dyadica.engine import dense
from dyadica.engine.matrix import TINY
from dyadica.engine.operations import product
from dyadica.engine.threads import parallel_map, serial_blas, spans_by_count, spans_by_size
from dyadica.models.ranking.timeline import AllSides, Sides

PANEL, ROWS = 64, 1024
LANCZOS_STEPS = 36
SHIFTS = 0.0, 0.5, 0.5  # the polynomial's roots, in units of the last eigenvalue
MOST_GROWTH = 1e4  # of the first eigenvector over the last, that a float32 Gram matrix can undo
RIDGE = 1e-6
TRIANGLE_STEPS = 4
BYTES_FOR_VALUE = 6  # a float, its code, and its part of the panels


class Basis(NamedTuple):
    """Items x rank in eight bits: each row is its codes times its scale."""

    codes: np.ndarray
    scales: np.ndarray


def in_panels(rank: int) -> int:
    """The nearest rank that leaves no part of a panel, for which a kernel would be compiled."""
    return round(rank / PANEL) * PANEL if rank >= 4 * PANEL else rank


def _times(sides: Sides, Q: np.ndarray) -> np.ndarray:
    return product(sides.left, product(sides.right, Q))


def _first_and_last(sides: AllSides, probe: np.ndarray, rank: int) -> tuple[float, float]:
    """Estimates of the first eigenvalue and that at this rank, by Lanczos quadrature."""
    vector, before = probe / np.linalg.norm(probe), np.zeros(len(probe))
    diagonal, beside = [], [0.0]
    for _ in range(LANCZOS_STEPS):  # copies of an eigenvalue, which rounding makes, share its count
        image = sides.sum(_times, vector[:, None].astype(np.float32))[:, 0]
        diagonal.append(image @ vector)
        rest = image - diagonal[-1] * vector - beside[-1] * before
        beside.append(float(np.linalg.norm(rest)))
        if beside[-1] <= 1e-4 * diagonal[-1]:
            break
        vector, before = rest / beside[-1], vector
    tridiagonal = np.diag(diagonal) + np.diag(beside[1:-1], -1)
    values, rotation = (part[..., ::-1] for part in np.linalg.eigh(tridiagonal))
    counts = len(probe) * rotation[0] ** 2  # of the eigenvalues that each of these stands for
    first, last = max(values[0], TINY), np.interp(rank, counts.cumsum() - counts / 2, values)
    return first, max(last, first / MOST_GROWTH)


def _rounds(first: float, last: float) -> list[list[float]]:
    """The shifts, parted where the vectors have to be made orthonormal."""
    rounds: list[list[float]] = []
    growth = np.inf
    for shift in SHIFTS:
        step = (first / last - shift) / (1 - shift)
        if (growth := growth * step) > MOST_GROWTH:
            rounds.append([])
            growth = step
        rounds[-1].append(shift * last)
    return rounds


def _shifted(
    shift: float, unit: float, image: np.ndarray, panel: np.ndarray, out: np.ndarray
) -> None:
    if shift:
        panel *= np.float32(shift)
        image -= panel
    np.multiply(image, np.float32(1 / unit), out=out)


def _filter(sides: AllSides, columns: np.ndarray, shifts: list[float], unit: float) -> None:
    panel = dense.copy_of(columns, columns)
    for at, shift in enumerate(shifts, 1):
        out = columns if at == len(shifts) else panel
        dense.by_rows(partial(_shifted, shift, unit), sides.sum(_times, panel), panel, out)


def _inverse_root(Q: np.ndarray) -> np.ndarray:
    """The upper triangular R for which Q R is orthonormal. It drops what is lost in rounding."""
    G = np.zeros((Q.shape[1],) * 2)
    for first, last in spans_by_size(len(Q), 16 * ROWS):  # or each chunk's would be held
        quarters = np.array_split(Q[first:last], 4)
        G += sum(parallel_map(lambda part: part.T @ part, quarters))
    norms, ridge = np.sqrt(G.diagonal()) + TINY, RIDGE
    G /= np.outer(norms, norms)
    while True:
        try:
            root = np.linalg.cholesky(G + ridge * np.eye(len(G)), upper=True)
            return (np.linalg.inv(root) / norms[:, None]).astype(np.float32)
        except np.linalg.LinAlgError:
            ridge *= 10


def _orthonormalise(Q: np.ndarray) -> None:
    R = _inverse_root(Q)

    def chunk(rows: np.ndarray) -> None:
        for first, last in reversed(spans_by_count(len(R), TRIANGLE_STEPS)):
            rows[:, first:last] = rows[:, :last] @ R[:last, first:last]

    dense.by_rows(chunk, Q, least_rows=ROWS)


def _coded(Q: np.ndarray) -> Basis:
    basis = Basis(np.empty(Q.shape, np.int8), np.empty(len(Q), np.float32))

    def chunk(rows: np.ndarray, codes: np.ndarray, scales: np.ndarray) -> None:
        scales[:] = np.maximum(rows.max(axis=1), -rows.min(axis=1)) / 127 + TINY
        rows /= scales[:, None]
        codes[:] = np.rint(rows, out=rows)

    dense.by_rows(chunk, Q, *basis)
    return basis


@serial_blas()
def leading_basis(sides: AllSides, items: int, rank: int, seed: int) -> Basis:
    """The sides are A' and A."""
    first, last = _first_and_last(sides, np.random.default_rng(seed).normal(size=items), rank)
    Q = np.empty((items, rank), np.float32)

    def fill(span: tuple[int, int]) -> None:
        rows = Q[slice(*span)]
        noise = np.random.default_rng([seed, span[0]]).bytes(rows.size)
        np.add(np.frombuffer(noise, np.int8).reshape(rows.shape), np.float32(0.5), out=rows)

    parallel_map(fill, spans_by_size(items, ROWS))
    for shifts in _rounds(first, last):
        for start in range(0, rank, PANEL):
            _filter(sides, Q[:, start : start + PANEL], shifts, first)
        _orthonormalise(Q)
    return _coded(Q)
