"""Saving, checking and privacy follow from a component's declarations alone."""

import pickle
from dataclasses import fields
from functools import partial

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

import dyadica as dy
from dyadica.engine.matrix import Sparse
from dyadica.models import registry
from dyadica.schema import Array, Column, Component, Matrix, Size, Strings, Table, private, public
from dyadica.store import components, model_file, parts


class Inner(Component):
    shown: np.ndarray = public(Array("rows 2", least=0))
    hidden: list[str] | None = private(Strings("rows"))


class Outer(Component):
    rows: int = public(Size("rows"))
    inner: Inner = public()
    table: pl.DataFrame = public(Table("rows", {"place": Column("places", below="rows")}))
    matrix: Sparse | None = private(Matrix("rows rows"))
    undeclared: str | None = None


def outer(**changes):
    inner = Inner(np.ones((3, 2)), ["secret a", "secret b", "secret c"])
    matrix = Sparse.from_scipy(sparse.csr_array(np.eye(3)))
    made = Outer(3, inner, pl.DataFrame({"place": [2, 0, 1]}), matrix, "secret d")
    return made.replaced(**changes)


@pytest.fixture
def reopened(tmp_path):
    def reopen(component, data=True):
        flat = components.Flattened(data).add(component)
        model_file.write(tmp_path / "c.dy", "outer", flat.values, flat.tensors)
        file = model_file.ModelFile(tmp_path / "c.dy")
        with file.checking():
            return components.load(type(component), file, file.contents())

    return reopen


def test_every_field_comes_back_and_is_read_only_when_needed(reopened):
    again = reopened(outer())
    assert "matrix" not in vars(again) and again.has("matrix")
    for each in again, reopened(again), pickle.loads(pickle.dumps(again)):
        assert (each.rows, each.undeclared, each.inner.hidden[2]) == (3, "secret d", "secret c")
        assert each.table["place"].to_list() == [2, 0, 1]
        assert each.matrix.to_scipy().toarray().tolist() == np.eye(3).tolist()


def test_a_field_is_private_unless_it_is_declared_public(reopened, tmp_path):
    bare = reopened(outer(), data=False)
    assert (bare.matrix, bare.undeclared, bare.inner.hidden) == (None, None, None)
    assert bare.inner.shown.shape == (3, 2)
    assert b"secret" not in (tmp_path / "c.dy").read_bytes()


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"inner": Inner(-np.ones((3, 2)), None)}, lambda each: each.inner.shown),
        ({"inner": Inner(np.ones((3, 2)), ["a"])}, lambda each: each.inner.hidden),
        ({"table": pl.DataFrame({"place": [0, 1, 3]})}, lambda each: each.table),
        ({"table": pl.DataFrame({"place": [0, 1, 2], "name": "x"})}, lambda each: each.table),
    ],
)
def test_a_part_that_breaks_its_declaration_is_damage(reopened, changes, field):
    again = reopened(outer(**changes))
    with pytest.raises(dy.DamagedFileError, match=r"c\.dy is damaged"):
        field(again)


@pytest.mark.parametrize(
    ("shown", "fault"),
    [(np.ones((4, 2)), r"has the shape \(4, 2\)"), (np.ones((3, 2), bool), "is of bool")],
)
def test_a_wrong_shape_or_type_is_not_saved(reopened, shown, fault):
    with pytest.raises(ValueError, match=rf"inner\.shown {fault}"):
        reopened(outer(inner=Inner(shown, None)))


@given(arrays(np.float32, (3, 50), elements=st.sampled_from([0, 1, 255, 256, 65_536, -1, 0.5])))
def test_narrow_storage_loses_nothing(values):
    for matrix in values, np.abs(values).round() % 65_536, np.abs(values).round() % 256:
        stored = parts.encoded(Sparse.from_scipy(sparse.csr_array(matrix)))
        assert parts.decoded(stored).to_scipy().toarray().tolist() == matrix.tolist()


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        *((dy.Topics, {"model": "nmf", "solver": solver}) for solver in ("anls", "mu", "omp")),
        (dy.Topics, {"model": "nmf", "beta_loss": "kullback-leibler"}),
        *((dy.Clusters, {"covariance_type": kind}) for kind in ("tied_diag", "spherical")),
        (dy.Parts, {"model": "nmf", "absent": "unknown"}),
        *((dy.Parts, {"model": "cur", "select": side}) for side in ("both", "columns")),
    ],
)
def test_what_a_model_learns_is_declared_under_any_settings(task, settings, sample, tmp_path):
    fitted = task(3, **settings).fit(
        sample / ("smoothies.csv" if task is dy.Parts else "articles.csv")
    )
    fitted.save(tmp_path / "m.dy")
    again = dy.load(tmp_path / "m.dy", task)
    assert again.state.fit.learned.keys() == fitted.state.fit.learned.keys()
    assert again.mixtures().equals(fitted.mixtures())


@pytest.mark.parametrize(
    ("task", "job", "model"),
    [
        (task, job, model)
        for task, job in (
            (dy.Topics, registry.TOPICS),
            (dy.Clusters, registry.CLUSTERS),
            (dy.Parts, registry.PARTS),
            (dy.Recommender, registry.RANKERS),
            (dy.Recommender, registry.RATERS),
        )
        for model in job.models
    ],
)
def test_whole_numbers_as_settings_give_a_file_that_opens(task, job, model, sample, tmp_path):
    numbers = {each.name for each in fields(job.build(model, {})) if "float" in str(each.type)}
    unusable = {"learning_rate", "sigma", "alpha_W", "alpha_H"}  # at 1, or with the other defaults
    ones = dict.fromkeys(numbers & set(job.setting_names(model)) - unusable, 1)
    source = sample / ("smoothies.csv" if task is dy.Parts else "articles.csv")
    make, answer = partial(task, 3), "mixtures"
    if task is dy.Recommender:
        make, answer, source = task, "recommend", pl.read_csv(sample / "purchases.csv")
    if job is registry.RATERS:
        source = source.select("customer_id", "book_id", rating=pl.col("order_id") % 5 + 1)
    make(model=model, **ones).fit(source).save(tmp_path / "m.dy")
    expected = make(model=model, **dict.fromkeys(ones, 1.0)).fit(source)
    again = pickle.loads(pickle.dumps(dy.load(tmp_path / "m.dy")))  # which reads every part
    assert getattr(again, answer)().equals(getattr(expected, answer)())
