"""The model that docs/architecture.md adds gets all that the page promises."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from sklearn.utils.estimator_checks import check_estimator

import dyadica as dy
from dyadica import models
from dyadica.models import registry

PAGE = Path(__file__).parents[2] / "docs/architecture.md"


@pytest.fixture
def estimator(tmp_path, monkeypatch):
    solver, wrapper = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.S)
    (tmp_path / "plain.py").write_text(solver)
    monkeypatch.setattr(models, "__path__", [*models.__path__, str(tmp_path)])
    for job in registry.TOPICS, registry.PARTS:
        monkeypatch.setitem(job.models, "plain", "plain:PlainSolver")
    registry.TOPICS.build("plain", {})
    module = sys.modules["dyadica.models.plain"]
    exec(wrapper, vars(module))
    yield module.Plain
    del sys.modules[module.__name__]


def test_it_has_commands_and_a_model_file(estimator, cli, sample):
    cli("topics", sample / "articles.csv", "-k", 6, "--model", "plain", "-o", "t.dy")
    topics = dy.load("t.dy")
    assert_frame_equal(topics.apply(sample / "articles.csv"), topics.mixtures(), abs_tol=1e-4)
    cli("parts", sample / "smoothies.csv", "-k", 3, "--model", "plain", "-o", "p.dy")
    assert dy.load("p.dy").k == 3
    assert "plain" in cli("topics", sample / "articles.csv", "--model", "x", fails=True).err


def test_it_keeps_scikit_learns_contract(estimator):
    assert {result["status"] for result in check_estimator(estimator())} == {"passed"}


@pytest.mark.xdist_group("cluster")
@pytest.mark.parametrize("setting, fixture", [("device", "gpu"), ("client", "client")])
def test_it_runs_on_a_gpu_and_a_cluster(estimator, request, setting, fixture):
    import cloudpickle
    from scipy import sparse

    X, place = sparse.random_array((12, 9), density=0.6, rng=0), request.getfixturevalue(fixture)
    cloudpickle.register_pickle_by_value(sys.modules[estimator.__module__])  # workers lack its file
    here, there = (
        estimator(2, max_iter=5, random_state=0, **own).fit(X) for own in ({}, {setting: place})
    )
    assert np.all(np.diff(here.loss_history_) < 0)
    assert_allclose(there.components_, here.components_, rtol=1e-3)
