"""Inputs that break other tools, for every model of parts and for communities."""

from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import dyadica as dy

IDS = ["0042", "42", "5000000000", "NA", "null", "</script><b>", "=1+1", "\x1b[2Jgone"]
X = np.random.default_rng(0).poisson(2, (8, 5)).astype(float)
EDGES = [*combinations(IDS[:4], 2), *combinations(IDS[4:], 2), (IDS[0], IDS[4])]


@pytest.fixture(params=["nmf", "pca", "convex", "cur"])
def model(request):
    return request.param


def fitted(model, source, k=3):
    return dy.Parts(k, model=model).fit(source)


def weights_of(table):
    return np.array(table["weights"].to_list())


def stay_text(cli, arguments, column):
    """Ids are exact in JSON, and harmless in a spreadsheet, the terminal and the report."""
    assert sorted(row[column] for row in cli(*arguments, "--format", "json").rows()) == sorted(IDS)
    sheet = pl.read_csv(cli(*arguments, "--format", "csv").out.encode(), infer_schema=False)
    assert set(sheet[column]) == {*IDS[:6], "'=1+1", "\ufffd[2Jgone"}
    assert "\x1b" not in cli(*arguments).out
    cli("report", "m.dy")
    assert IDS[5] not in Path("m.html").read_text("utf-8")


def test_ids_of_rows_stay_text(model, cli):
    pl.DataFrame(X, list("vwxyz")).with_columns(id=pl.Series(IDS)).write_csv("a.csv")
    shown = cli("parts", "a.csv", "-k", 3, "--model", model, "-o", "m.dy", "--format", "json")
    assert shown.rows() == fitted(model, "a.csv").parts().to_dicts()
    stay_text(cli, ["apply", "m.dy"], "id")


def test_names_of_columns_stay_text(model, cli):
    pl.DataFrame(X, ["v", "w", *IDS[5:]]).write_csv("a.csv")
    shown = cli("parts", "a.csv", "-k", 3, "--model", model, "--factors", "f.csv")
    assert "\x1b" not in shown.out + shown.err
    assert "'=1+1" in pl.read_csv("f.csv")["column"]


def test_integer_ids_keep_their_dtype_and_a_repeated_one_is_named(model):
    frame = pl.DataFrame(X).with_columns(id=pl.int_range(8, dtype=pl.Int16))
    assert fitted(model, frame).mixtures()["id"].dtype == pl.Int16
    with pytest.raises(dy.DyadicaError, match="the id 0"):
        fitted(model, frame.with_columns(pl.col("id") % 7))


def test_a_row_of_zeros_and_copies_keep_their_rows(model):
    table = fitted(model, np.vstack([X, np.zeros(5), np.tile(X[0], (50, 1))])).mixtures()
    weights = weights_of(table)
    assert np.isfinite(weights).all() and len(weights) == 59
    assert_allclose(weights[9:], np.tile(weights[0], (50, 1)), atol=1e-5)
    assert model == "pca" or table["part"][8] is None


@pytest.mark.parametrize("data", [X, np.eye(6)[:, :5], np.ones((6, 5)), np.zeros((6, 5))])
def test_more_parts_than_the_data_has(model, data):
    with pytest.raises(dy.DyadicaError, match="largest valid k is 5"):
        fitted(model, data, 9)
    for k in None, 5:
        task = fitted(model, data, k)
        assert np.isfinite(task.components).all()
        assert np.isfinite(weights_of(task.mixtures())).all()
        assert task.parts(50)["share"].is_finite().all()


def test_one_seed_at_any_thread_count_and_applied_again(model):
    random = np.random.default_rng(0)
    data = random.gamma(1, 1, (3000, 3)) @ random.gamma(1, 1, (3, 30))
    task = fitted(model, data)
    assert_allclose(weights_of(task.apply(data)), weights_of(task.mixtures()), atol=1e-5)
    for threads in 1, 8:
        dy.set_threads(threads)
        again = fitted(model, data)
        assert_array_equal(again.components, task.components)
        assert_array_equal(again.weights, task.weights)


def test_an_untidy_sparse_matrix_gives_the_clean_result(model):
    """Each cell comes as 1 and the rest, zeros among them, with columns backwards, read-only."""
    cells = np.hstack([X.clip(0, 1), X - X.clip(0, 1)])[:, ::-1].astype(np.int8)
    arrays = cells.ravel(), np.tile(np.arange(5)[::-1], 16), np.arange(0, 81, 10)
    untidy = sparse.csr_array(arrays, X.shape)
    for array in untidy.data, untidy.indices, untidy.indptr:
        array.flags.writeable = False
    assert_array_equal(fitted(model, untidy).weights, fitted(model, sparse.csr_array(X)).weights)
    assert untidy.nnz == 80


@pytest.mark.parametrize("value", [np.nan, np.inf, -1])
def test_a_bad_value_is_located(model, value):
    data, task = X.copy(), fitted(model, X)
    data[2, 3] = value
    if model == "pca" and value == -1:
        assert np.isfinite(fitted(model, data).weights).all()
        return
    for source, place in (
        (data, "row 2, column 3"),
        (sparse.csr_array(data), "row 2, column 3"),
        (pl.DataFrame(data, list("vwxyz")), "Row 3 of column 'y'"),
    ):
        with pytest.raises(dy.DyadicaError, match=place):
            fitted(model, source)
        with pytest.raises(dy.DyadicaError, match=place):
            task.apply(source)


def test_a_source_that_names_no_file(model):
    with pytest.raises(dy.DyadicaError, match="no file or folder"):
        fitted(model, "1 2 3")


def test_ids_of_nodes_stay_text(cli):
    pl.DataFrame(EDGES, ["source", "target"], orient="row").write_csv("a.csv")
    stay_text(cli, ["communities", "a.csv", "-o", "m.dy"], "node")
    table = dy.load("m.dy").assignments()
    assert table.equals(dy.Communities().fit(EDGES).assignments())
    assert sorted(map(set, table.group_by("community").agg("node")["node"].to_list()), key=min) == [
        set(IDS[4:]),
        set(IDS[:4]),
    ]


def test_six_lone_edges_and_nine_communities():
    edges = [(f"u{n}", f"i{n}") for n in range(6)]
    for k in "auto", 9, 12:
        task = dy.Communities(k).fit(edges)
        assert_allclose(weights_of(task.assignments()).sum(axis=1), 1)
        assert task.describe(50)["members"].list.len().sum() == 12
    assert dy.Communities().fit(edges).k == 6


def test_communities_at_any_thread_count():
    edges, found = np.random.default_rng(0).integers(0, 1500, (6000, 2)), []
    for threads in 1, 2, 8:
        dy.set_threads(threads)
        found.append(dy.Communities(4).fit(edges).assignments())
    assert found[0].equals(found[1]) and found[0].equals(found[2])


@pytest.mark.parametrize("value", [np.inf, -1.0])
def test_a_bad_weight_is_located(value):
    with pytest.raises(dy.DyadicaError, match="Row 2"):
        dy.Communities(1).fit([("a", "b", 1.0), ("b", "c", value)])


@pytest.mark.parametrize("name", ["price", "timestamp"])
def test_a_price_or_a_time_is_no_weight(name):
    edges = {"source": ["a", "b"], "target": ["b", "c"], name: [7, 9]}
    assert dy.Communities(1).fit(edges).state.nodes["degree"].to_list() == [1, 2, 1]
