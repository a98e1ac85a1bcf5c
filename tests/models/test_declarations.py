"""What a solver declares in `learns` is what its fit holds in `learned`."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from dyadica.models import registry
from dyadica.models.clustering.mixture import DIAGONAL, FULL, MixtureSolver
from dyadica.models.factorisation.als import ALSSolver
from dyadica.models.factorisation.cur import CURSolver
from dyadica.models.factorisation.nmf import nmf_solver
from dyadica.models.factorisation.nmf.patches import Patches, PatchSolver
from dyadica.models.fitting import Solver
from dyadica.models.ratings.base import RatingSolver
from dyadica.models.ratings.pmf import pmf_solver

ROWS = 60
COLUMNS = 20
JOBS = registry.TOPICS, registry.CLUSTERS, registry.PARTS, registry.RATERS
REGISTERED = [job.build(name, {}) for job in JOBS for name in job.models]
SOLVERS = [
    *(model for model in REGISTERED if isinstance(model, Solver)),
    *(nmf_solver(solver=name) for name in ("mu", "anls", "omp")),
    *(MixtureSolver(covariance_type=kind) for kind in DIAGONAL + FULL),
    *(CURSolver(select=side) for side in ("both", "columns")),
    nmf_solver(beta_loss=1),
    nmf_solver(absent="unknown"),
    pmf_solver(biases=False),
    ALSSolver(),
    PatchSolver(
        patches=Patches(np.zeros(ROWS, int), np.zeros(COLUMNS, int), np.ones((1, 1), bool))
    ),
]


@pytest.mark.parametrize("solver", SOLVERS, ids=lambda solver: solver.name)
def test_a_fit_holds_what_its_solver_declares(solver):
    X = np.random.default_rng(0).poisson(1, (ROWS, COLUMNS)).astype(np.float32)
    solver = replace(solver, n_components=3, max_iter=4)
    fit = solver.fit(sparse.csr_array(X) if isinstance(solver, RatingSolver) else X)
    assert fit.learned.keys() == solver.learns.keys()
    sizes = {"rows": ROWS, "columns": COLUMNS, "k": fit.H.shape[1], "item_width": fit.H.shape[1]}
    for name, declared in solver.learns.items():
        array = fit.learned[name]
        assert isinstance(array, np.ndarray), name
        assert array.dtype.name in declared.dtypes.split(), name
        for axis, size in zip(declared.axes.split(), array.shape, strict=True):
            assert size == (int(axis) if axis.isdecimal() else sizes.setdefault(axis, size)), name
        assert ((declared.least <= array) & (array <= declared.most)).all(), name
        assert declared.below is None or array.max() < sizes[declared.below], name
