"""The models that docs/architecture.md adds get all that the page promises."""

import re
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from sklearn.utils.estimator_checks import check_estimator

import dyadica as dy
from dyadica.models import registry

PAGE = Path(__file__).parents[2] / "docs/architecture.md"


RANKER, SOLVER, ESTIMATOR = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.S)


@pytest.fixture
def added(tmp_path, monkeypatch):
    """A function that puts a file where the page says, and its line in the registry."""
    modules = []

    def add(source, name, *jobs):
        line = re.search(rf'"{name}": "((\w+)\.{name}):\w+"', PAGE.read_text())
        package = import_module(f"dyadica.models.{line[2]}")
        (tmp_path / f"{name}.py").write_text(source)
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(tmp_path)])
        for job in jobs:
            monkeypatch.setitem(job.models, name, line[0].split('"')[3])
        modules.append(import_module(f"dyadica.models.{line[1]}"))
        return modules[-1]

    yield add
    for module in modules:
        del sys.modules[module.__name__]


@pytest.fixture
def estimator(added):
    module = added(SOLVER, "plain", registry.TOPICS, registry.PARTS)
    exec(ESTIMATOR, vars(module))
    return module.Plain


def test_a_ranker_has_commands_reasons_a_model_file_and_a_page(added, cli, sample):
    added(RANKER, "overlap", registry.RANKERS)
    train = "train", sample / "purchases.csv", "--model", "overlap", "--set", "shrinkage=2"
    assert "overlap (shrinkage=2)" in cli(*train, "-o", "m.dy", "--report", "m.html").out
    assert all(dy.load("m.dy").recommend("c07", 3)["because"].list.len() > 0)
    cli(*train, "-o", "bare.dy", "--no-data")
    assert dy.load("bare.dy").recommend(items=["b01"], n=1)["item"][0] <= "b06"
    popular, _, overlap = dy.evaluate.recommend(sample / "purchases.csv", "overlap", n=5)["recall"]
    assert overlap > 1.5 * popular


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
