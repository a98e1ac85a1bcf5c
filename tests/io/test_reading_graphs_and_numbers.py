"""Graphs and tables of numbers in the forms that other programs write, and archives of any."""

import json
import zipfile

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from reading import CLEAN, RATINGS, TEXTS, as_text, events
from scipy import io, sparse

import dyadica as dy
from dyadica.io import files
from dyadica.io.arrays import read_samples
from dyadica.io.graphs import graph_of, read_edges

CLUB, NOVEL = nx.karate_club_graph(), nx.les_miserables_graph()
X = np.random.default_rng(0).poisson(3, (30, 4)).astype(float)


def assert_is(source, expected, node_of=lambda name: name):
    graph = graph_of(read_edges(source))
    order = list(map(node_of, graph.nodes))
    assert_array_equal(graph.edges.to_scipy().toarray(), nx.to_numpy_array(expected, order))
    assert len(order) == len(expected)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.gml", nx.write_gml),
        ("a.graphml", nx.write_graphml),
        ("a.gexf", nx.write_gexf),
        ("a.net", nx.write_pajek),
        ("a.edgelist.gz", nx.write_edgelist),
        ("a.csv", lambda graph, path: nx.write_edgelist(graph, path, delimiter=",")),
        ("a.txt", nx.write_weighted_edgelist),
        ("a.csv", lambda graph, path: nx.to_pandas_adjacency(graph).to_csv(path)),
        ("a.csv", lambda graph, path: nx.to_pandas_adjacency(graph).to_csv(path, index=False)),
        (
            "a.json",
            lambda graph, path: path.write_text(
                json.dumps(nx.node_link_data(graph, edges="links"))
            ),
        ),
    ],
)
def test_graph_files(tmp_path, name, write):
    write(NOVEL, tmp_path / name)
    assert_is(tmp_path / name, NOVEL)


@pytest.mark.parametrize(
    ("name", "first", "write"),
    [
        ("a.mtx", 1, lambda path, matrix: io.mmwrite(path, sparse.coo_array(matrix))),
        ("a.npz", 0, lambda path, matrix: sparse.save_npz(path, sparse.csr_array(matrix))),
        ("a.npy", 0, np.save),
        ("a.txt", 1, np.savetxt),
    ],
)
def test_adjacency_matrices_in_files(tmp_path, name, first, write):
    write(tmp_path / name, nx.to_numpy_array(CLUB))
    assert_is(tmp_path / name, CLUB, lambda node: int(node) - first)


@pytest.mark.parametrize(
    "form",
    [
        nx.Graph,
        nx.MultiGraph,
        nx.to_numpy_array,
        nx.to_scipy_sparse_array,
        nx.to_pandas_adjacency,
        lambda graph: nx.to_numpy_array(graph).tolist(),
        lambda graph: np.triu(nx.to_numpy_array(graph)),
        lambda graph: list(graph.edges(data=True)),
    ],
)
def test_graphs_in_python(form):
    assert_is(form(CLUB), CLUB)


def test_a_node_without_an_edge_stays(notes):
    graph = nx.path_graph(3)
    graph.add_node(3)
    for source in graph, nx.to_numpy_array(graph):
        assert_is(source, graph)
    assert "to itself" not in notes()


def test_a_few_edges_that_make_a_square_stay_edges():
    assert read_edges(np.array([[1, 2, 5], [2, 3, 1], [3, 1, 2]])).rows()[0] == (1, 2, 5)


def test_a_small_matrix_of_arcs_and_one_that_is_not_square(saved):
    assert_is(np.eye(4, k=1, dtype=int), nx.path_graph(4))
    with pytest.raises(dy.InputError, match="neither a list of edges nor a square"):
        read_edges(saved(as_text(np.eye(7, 5, dtype=int))))


def test_pajek_with_unlisted_vertices_and_several_sections(saved):
    path = saved('% a remark\n*Vertices 4\n1 "Lee, A"\n*Arcs\n1 2 3\n*Edgeslist\n2 3 4\n', "a.net")
    assert read_edges(path).rows() == [("Lee, A", "2", 3), ("2", "3", 1), ("2", "4", 1)]


@pytest.mark.parametrize(
    "time",
    [
        lambda n: 31_220 + 20 * (n // 2),
        lambda n: 1_700_000_000 + n,
        lambda n: f"2024-01-{n % 28 + 1:02}",
    ],
)
def test_a_time_is_no_node(saved, time):
    plain = nx.gnm_random_graph(30, 120, seed=0)
    rows = [(time(n), *edge) for n, edge in enumerate(plain.edges)]
    assert_is(saved(as_text(rows, "\t"), "a.txt"), plain, int)


def test_sorted_edges_with_weights_are_no_log(saved):
    assert_is(saved(as_text(CLUB.edges(data="weight"))), CLUB, int)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("customer", 12_346 + 37 * np.arange(30)),
        ("customer", np.random.default_rng(0).permutation(30) + 900),
        ("seconds", np.arange(30) / 4),
        ("Unnamed: 0", np.arange(30)),
    ],
)
def test_what_numbers_or_times_the_rows_is_no_feature(saved, name, cells):
    path = saved(
        as_text([[name, *"abcd"], *([cell, *row] for cell, row in zip(cells, X, strict=True))])
    )
    samples = read_samples(path)
    assert (samples.columns, len(samples.ids)) == (list("abcd"), 30)
    assert read_samples(path, id_col="none").columns == [name, *"abcd"]


def test_a_models_column_stays_a_measure_however_new_rows_are_sorted():
    table = pl.DataFrame(X, list("abcd")).with_columns(a=np.random.default_rng(0).permutation(30))
    assert len(dy.Parts(2).fit(table).apply(table.sort("a"))) == 30


@pytest.mark.parametrize(
    ("above", "separator"),
    [
        ([list("abcd")], "\t"),
        ([list("abcd")], " "),
        ([["site", *"abcd"], ["", "m", "kg", "m", "%"]], ","),
        ([["", "Air", "Air", "Sea", "Sea"], ["site", *"abcd"]], ","),
    ],
    ids=["one cell short", "short with spaces", "units", "headings"],
)
def test_headers_above_numbers(saved, above, separator):
    rows = [[f"g{n}", *row] for n, row in enumerate(X)]
    samples = read_samples(saved(as_text([*above, *rows], separator), "a.txt"))
    assert (samples.columns, samples.ids[0]) == (list("abcd"), "g0")
    assert_array_equal(samples.matrix, X)


@pytest.mark.parametrize("form", ["gene_{}", "ENSG{:09}x", "{}"])
def test_a_wide_table_with_numbered_names(saved, form):
    cells = np.random.default_rng(0).random((6, 15_000)).round(3)
    names = [form.format(n) for n in range(15_000)]
    samples = read_samples(saved(as_text([names, *cells.tolist()])))
    assert samples.columns == names
    assert_array_equal(samples.matrix, cells)


@pytest.mark.parametrize("form", [np.asarray, sparse.coo_array])
def test_matrix_market_for_parts(tmp_path, form):
    io.mmwrite(tmp_path / "a.mtx", form(X))
    assert_array_equal(sparse.csr_array(read_samples(tmp_path / "a.mtx").matrix).toarray(), X)


def test_a_spreadsheet_keeps_every_decimal_and_its_text(tmp_path):
    values = [1.234e-10, 2.5e-9, -1.0004e-6, 0.1234567891234, 0.0, 7.0]
    table = pl.DataFrame({"id": ["0042", "42", "0", "a", "b", "c"], "x": values})
    table.write_excel(tmp_path / "a.xlsx")
    samples = read_samples(tmp_path / "a.xlsx")
    assert (samples.matrix.ravel().tolist(), samples.ids.to_list()) == (
        values,
        table["id"].to_list(),
    )


def test_each_page_of_a_tiff_is_a_picture_and_floats_share_one_scale(tmp_path):
    ramp = np.linspace(0, 1, 24, dtype=np.float32).reshape(4, 6)
    first, *rest = (Image.fromarray(ramp * share) for share in (1, 0.5, 0.25))
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest)
    samples = read_samples(tmp_path)
    assert samples.ids.to_list() == ["a.tif#1", "a.tif#2", "a.tif#3"]
    assert_allclose(samples.matrix, np.outer([255, 127.5, 63.75], ramp), rtol=1e-6)


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_a_zip_file_serves_every_reader(tmp_path):
    path = tmp_path / "a.zip"
    assert events(zipped(path, {"d/a.csv": CLEAN, "__MACOSX/d/._a.csv": "\0"})) == RATINGS
    assert dy.Recommender("als").fit(path, memory="1GB").interactions.events().rows() == RATINGS
    assert len(dy.read_corpus(zipped(path, {"a.txt": "\n".join(TEXTS)}))) == len(TEXTS)
    corpus = dy.read_corpus(zipped(path, {"x/1.txt": "red fox", "y/2.txt": "old hen"}))
    assert corpus.documents.select("id", "label").rows() == [("x/1.txt", "x"), ("y/2.txt", "y")]
    assert_is(zipped(path, {"a.gml": "\n".join(nx.generate_gml(NOVEL)), "README": ""}), NOVEL)
    table = pd.DataFrame(X, columns=list("abcd")).to_csv(index=False)
    assert_array_equal(
        read_samples(zipped(path, {"a.csv": table, "README.txt": "Hello"})).matrix, X
    )


def test_one_of_several_tables_in_a_zip_file_is_named_as_in_a_folder(tmp_path, monkeypatch):
    path = zipped(tmp_path / "a.zip", {"ratings.csv": CLEAN, "titles.csv": "item,title\nb7,Emma\n"})
    with pytest.raises(dy.InputError, match=r"a\.zip.titles\.csv has no column"):
        events(path)
    task = dy.Recommender("popular").fit(path / "ratings.csv", titles=path / "titles.csv")
    assert task.interactions.titles[0] == "Emma"
    monkeypatch.setattr(files, "MOST_DECOMPRESSED", 20)
    for source in path, path / "ratings.csv":
        with pytest.raises(dy.LimitError, match="expands to over"):
            events(source)
