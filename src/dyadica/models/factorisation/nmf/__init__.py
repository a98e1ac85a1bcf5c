"""Non-negative matrix factorisation. `solvers` states the objective; the others vary it."""

from typing import Any

from dyadica.messages import InputError, check_choice
from dyadica.models.factorisation.nmf.exact import ANLSSolver, OMPSolver
from dyadica.models.factorisation.nmf.kl import OVERSHOOT, KLSolver
from dyadica.models.factorisation.nmf.solvers import FrobeniusSolver, NMFSolver
from dyadica.models.factorisation.nmf.unknown import ObservedSolver

__all__ = ["OVERSHOOT", "FrobeniusSolver", "KLSolver", "NMFSolver", "nmf_solver"]

LOSSES = {"frobenius": 2, "kullback-leibler": 1}
BY_NAME: dict[str, type[NMFSolver]] = {
    name: kind for kind in (FrobeniusSolver, ANLSSolver, OMPSolver) for name in kind.solvers
}


def nmf_solver(
    beta_loss: str | float = "frobenius",
    tol: float | None = None,
    solver: str = "auto",
    absent: str = "zero",
    **settings: Any,
) -> NMFSolver:
    """The solver for a loss, given by name or as scikit-learn's beta."""
    check_choice("beta_loss", beta_loss, [*LOSSES, *LOSSES.values()])
    check_choice("solver", solver, BY_NAME)
    check_choice("absent", absent, ("zero", "unknown"))
    kind = BY_NAME[solver] if beta_loss in ("frobenius", 2) else KLSolver
    if absent == "unknown":
        if kind is KLSolver or solver not in ObservedSolver.solvers:
            raise InputError('absent="unknown" needs the Frobenius loss and the solver "cd".')
        kind = ObservedSolver
    if "passes" in settings and (kind is not FrobeniusSolver or solver == "mu"):
        raise InputError('passes is a setting of the solver "cd", with absent entries as zeros.')
    settings |= {} if tol is None else {"tol": tol}
    return kind(solver=solver, **settings)
