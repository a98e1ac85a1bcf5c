"""Choosing the rank of an NMF by its error on entries that the fit did not see."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from dyadica.engine import dense
from dyadica.engine.matrix import MAX_RANK, HostMatrix, Matrix, Sparse, as_sparse, checked
from dyadica.engine.operations import product, sampled
from dyadica.engine.threads import serial_blas
from dyadica.messages import (
    InputError,
    check_choice,
    check_integer,
    check_number,
    say,
)
from dyadica.models.factorisation.anchors import lengths_of
from dyadica.models.factorisation.nmf.patches import Patches, PatchSolver
from dyadica.models.factorisation.nmf.unknown import ObservedSolver
from dyadica.models.fitting import MAX_SEED

LADDER = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 64, 80, 100)
PATIENCE = 3  # ranks in a row that may do worse before the search stops
ROUNDING = 1e-5  # of the held-out entries' squared norm
Scorer = Callable[[int], np.ndarray]  # from a rank to each row's held-out squared error


@dataclass(frozen=True)
class RankChoice:
    rank: int
    errors: dict[int, float]  # by rank: the held-out error's norm over the held-out entries'


def _row_squares(X: Matrix) -> np.ndarray:
    return lengths_of(X).astype(np.float64) ** 2


def _as_good(errors: np.ndarray, least: np.ndarray) -> bool:
    """Whether the excess is small, and within two standard errors of nothing."""
    excess = errors - least
    chance = 2 * excess.std() * math.sqrt(len(excess))
    return bool(excess.sum() <= min(chance, max(least.sum(), 0) / 4) + ROUNDING)


def _parted(X: Matrix, held_out: np.ndarray) -> tuple[Matrix, Matrix]:
    if isinstance(X, Sparse):
        return X.where(~held_out), X.where(held_out)
    return np.where(held_out, 0, X), np.where(held_out, X, 0)


def _by_entries(
    X: Sparse, share: float, seed: int, alpha: float, max_iter: int
) -> tuple[Matrix, Scorer]:
    seen, hidden = _parted(X, np.random.default_rng(seed).random(X.nnz) < share)

    def squared_errors(k: int) -> np.ndarray:
        fit = ObservedSolver(n_components=k, alpha_W=alpha, max_iter=max_iter).fit(seen, seed)
        return _row_squares(hidden.with_values(sampled(hidden, fit.W, fit.H) - hidden.data))

    return hidden, squared_errors


def _by_patches(
    X: Matrix, share: float, seed: int, alpha: float, max_iter: int
) -> tuple[Matrix, Scorer]:
    """Rows and columns are dealt into groups, and a cell is hidden where the two groups match.

    So zeros are hidden as often as other values, and yet need no storage.
    """
    count = min(round(1 / share), *X.shape)
    random = np.random.default_rng(seed)
    rows, columns = (random.permutation(size) % count for size in X.shape)
    held_out = (
        X.by_entry(rows) == columns[X.indices] if dense.is_sparse(X) else rows[:, None] == columns
    )
    seen, hidden = _parted(X, held_out)
    diagonal = np.eye(count, dtype=bool)
    known = Patches(rows, columns, ~diagonal)
    unknown = Patches(rows, columns, diagonal)

    def squared_errors(k: int) -> np.ndarray:
        fit = PatchSolver(n_components=k, patches=known, alpha_W=alpha, max_iter=max_iter).fit(
            seen, seed
        )
        W = np.asarray(fit.W, np.float64)
        errors = _row_squares(hidden) - 2 * np.vecdot(product(hidden, fit.H), W)
        for group, G in zip(unknown.members, unknown.grams(fit.H, 0), strict=True):
            errors[group] += np.vecdot(W[group] @ G, W[group])
        return errors

    return hidden, squared_errors


def held_out_rank(
    X: HostMatrix,
    ranks: Iterable[int] | None,
    share: float,
    absent: str,
    seed: int,
    alpha: float,
    max_iter: int,
) -> RankChoice:
    check_choice("absent", absent, ("zero", "unknown"))
    check_number("held_out", share, 0.01, 0.5)
    check_number("alpha_W", alpha)
    check_integer("The seed", seed, 0, MAX_SEED)
    tried = [k for k in LADDER if k <= min(X.shape)] if ranks is None else list(ranks)
    for k in tried:
        check_integer("A rank", k, 1, min(MAX_RANK, *X.shape))
    if not tried or min(X.shape) < 2:
        raise InputError("Choosing a rank needs two rows, two columns, and a rank to try.")
    X, unit = checked(X, non_negative=True, rescale=True, absent_is_unknown=absent == "unknown")
    alpha /= unit  # the penalty follows the unit
    if absent == "zero":
        hidden, score = _by_patches(X, share, seed, alpha, max_iter)
    else:
        hidden, score = _by_entries(as_sparse(X), share, seed, alpha, max_iter)
    if not (energy := dense.total(hidden, np.square)):
        raise InputError("There are too few entries above zero to hold any out.")
    left: dict[int, np.ndarray] = {}
    with serial_blas():
        for k in sorted(set(tried)):
            left[int(k)] = score(k) / energy
            least = min(left.values(), key=np.sum)
            rank = min(k for k, errors in left.items() if _as_good(errors, least))
            if ranks is None and sum(k > rank for k in left) >= PATIENCE:
                break
    if rank == max(tried) < min(X.shape) and len(left) > 1:
        say("rank_too_low", rank=rank)
    return RankChoice(rank, {k: math.sqrt(max(errors.sum(), 0)) for k, errors in left.items()})
