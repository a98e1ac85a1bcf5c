"""Spectral clustering, diffusion maps, edge lists and communities."""

import tracemalloc
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import make_blobs, make_circles
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.neighbors import kneighbors_graph

import dyadica as dy
from dyadica.models.clustering import eigen, spectral

# Two cliques of five, and a node that is tied to both.
EDGES = [*combinations("abcde", 2), *combinations("vwxyz", 2), *(("m", end) for end in "abcvw")]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("columns", [3, 20])
@pytest.mark.parametrize("affinity", ["nearest_neighbors", "cosine"])
def test_the_graph_is_scikit_learns(form, columns, affinity):
    X = np.random.default_rng(0).random((200, columns))
    graph = kneighbors_graph(X, 6, metric="cosine" if affinity == "cosine" else "euclidean")
    model = dy.SpectralClustering(2, affinity=affinity, n_neighbors=6).fit(form(X))
    assert_allclose(model.affinity_matrix_.toarray(), (graph + graph.T).toarray() / 2)


@pytest.mark.parametrize(("regularization", "inverse"), [(0, False), (1, False), (0, True)])
def test_eigenvectors_match_lapack(monkeypatch, regularization, inverse):
    monkeypatch.setattr(eigen, "LEAST_GAP", 2 if inverse else 0)
    X = make_blobs(700, 2, centers=[[0, 0], [4, 0], [50, 0]], random_state=0)[0]
    A = (kneighbors_graph(X, 8) + kneighbors_graph(X, 8).T).toarray()
    values, vectors = spectral.spectrum(sparse.csr_array(A), 6, 0, 1e-3, regularization)
    degrees = A.sum(axis=1) + regularization * A.sum(axis=1).mean()
    expected, basis = np.linalg.eigh(A / np.sqrt(np.outer(degrees, degrees)))
    assert_allclose(values, expected[::-1][:6], atol=1e-5)
    assert np.linalg.svd(vectors.T @ basis[:, -6:])[1].min() > 0.999


def test_a_graph_without_narrow_cuts_is_never_factored(monkeypatch):
    monkeypatch.delattr(eigen, "_inverted")
    random = np.random.default_rng(0)
    ends = random.integers(3000, size=(40_000, 2))
    inside = random.random(len(ends)) < 0.8
    ends[inside, 1] += ends[inside, 0] % 5 - ends[inside, 1] % 5
    found = dy.Communities().fit(ends).assignments()
    assert adjusted_rand_score(found["node"] % 5, found["community"]) > 0.99


def test_rings_are_told_apart_without_a_dense_matrix():
    X, truth = make_circles(6000, factor=0.5, noise=0.06, random_state=0)
    dy.SpectralClustering(2).fit(X[:400])
    tracemalloc.start()
    labels = dy.SpectralClustering(2, n_neighbors=15, random_state=0).fit_predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert adjusted_rand_score(truth, labels) > 0.99
    assert peak < 6000**2


def test_more_parts_than_clusters_are_reported(notes):
    graph = sparse.block_diag([np.ones((size, size)) for size in (9, 8, 2)] + [[[0]]])
    labels = dy.SpectralClustering(2, affinity="precomputed").fit_predict(graph)
    assert adjusted_rand_score([0] * 9 + [1] * 8, labels[:17]) == 1
    assert "3 parts" in notes()
    assert "arbitrary cluster, for 1 row" in notes()


@pytest.mark.parametrize(("alpha", "t", "parts"), [(0, 1, 1), (1, 3, 1), (0.5, 2, 2)])
def test_distances_are_diffusion_distances(alpha, t, parts):
    random = np.random.default_rng(0)
    blocks = [np.exp(-squareform(pdist(random.random((9 + p, 2)))) * 3) for p in range(parts)]
    K = sparse.block_diag(blocks).toarray()
    found = dy.DiffusionMap(len(K) - 1, affinity="precomputed", alpha=alpha, t=t).fit_transform(K)
    K /= np.outer(K.sum(axis=1), K.sum(axis=1)) ** alpha
    walk = np.linalg.matrix_power(K / K.sum(axis=1, keepdims=True), t)
    assert_allclose(pdist(found), pdist(walk / np.sqrt(K.sum(axis=1) / K.sum())), atol=1e-5)


@pytest.mark.parametrize("size", [600, 8000])
def test_a_diffusion_map_unrolls_a_spiral(size):
    angle = np.linspace(3**2, 12**2, size) ** 0.5  # evenly along its length
    X = np.column_stack([angle * np.cos(angle), angle * np.sin(angle)])
    first = dy.DiffusionMap(random_state=0).fit_transform(X)[:, 0]
    length = (angle**2 - 9) / 135
    assert abs(np.corrcoef(first, np.cos(np.pi * length))[0, 1]) > 0.99


def test_hard_and_overlapping_memberships():
    task = dy.Communities().fit(EDGES)
    rows = {row["node"]: row for row in task.assignments().to_dicts()}
    assert [rows[node]["community"] for node in "abcdemvwxyz"] == [0] * 6 + [1] * 5
    assert (rows["m"]["communities"], rows["v"]["communities"]) == ([0, 1], [1])
    assert rows["m"]["weights"] == pytest.approx([0.6, 0.4])
    assert task.memberships().filter(~pl.col("main"))["node"].to_list() == ["m"]
    assert task.memberships(0.9)["main"].all()
    assert task.describe()["cohesion"].to_list() == pytest.approx([26 / 28, 20 / 22])
    assert task.state.modularity == pytest.approx(46 / 50 - (28 / 50) ** 2 - (22 / 50) ** 2)
    assert task.candidates().filter("chosen")["k"].item() == 2


@pytest.mark.parametrize(
    ("opening", "line"),
    [
        ("source,target\n", "{},{}\n"),
        ("\ufeffMy network\r\n\r\nTo;From\r\n", "{};{}\r\n"),
        ("", "{}\t{}\n"),
        ("# A graph\n# of two cliques\n", "{} {}\n"),
        ("caller,callee,weight\n", "{},{},1\n"),
        ("Source;Target;Weight\n", "{};{};0,5\n"),
        ("", "{} {} 1700000000\n"),
    ],
)
def test_edge_lists_as_people_save_them(tmp_path, opening, line):
    ids = dict(
        zip(
            "abcdemvwxyz",
            ["0042", "42", *map(str, range(5_000_000_000, 5_000_000_009))],
            strict=True,
        )
    )
    edges = [(ids[a], ids[b]) for a, b in EDGES]
    (path := tmp_path / "edges.txt").write_text(opening + "".join(line.format(*e) for e in edges))
    assert (
        dy.Communities(2).fit(path).assignments().equals(dy.Communities(2).fit(edges).assignments())
    )


def test_weights_repeats_loops_and_integer_ids(notes):
    edges = [(1, 2, 9), (3, 4, 9), (2, 3, 1), (3, 2, 2), (7, 7, 1)]
    frame = pl.DataFrame(
        edges, {"from": pl.Int16, "to": pl.Int16, "weight": pl.Int64}, orient="row"
    )
    table = dy.Communities(2).fit(frame).assignments()
    assert table["node"].dtype == pl.Int16
    assert sorted(table["weights"][1]) == [0.25, 0.75]
    assert table.row(4) == (7, None, [], [0.5, 0.5])
    assert "to itself" in notes()
    assert "no community, for 1 node" in notes()


@pytest.mark.parametrize(
    ("edges", "k", "message"),
    [
        ([("a", "b", -1)], 1, "weight of -1"),
        ([("a", "a")], 1, "no edge"),
        ([], 1, "list of pairs"),
        (EDGES, 12, "largest valid k is 11"),
        ("nowhere.csv", 2, "nowhere.csv"),
        ({"x": [1], "y": [2], "z": [3]}, 1, "--source-col"),
    ],
)
def test_bad_edges_are_named(edges, k, message):
    with pytest.raises(dy.DyadicaError, match=message):
        dy.Communities(k).fit(edges)


def test_an_update_keeps_the_numbers(tmp_path):
    dy.Communities(2).fit(EDGES).save(tmp_path / "m.dy")
    task = dy.load(tmp_path / "m.dy").update([(new, old) for new in "pqrs" for old in "xyz"])
    assert task.describe()["size"].to_list() == [6, 9]
    assert task.assignments().filter(node="m")["weights"][0].to_list() == pytest.approx([0.6, 0.4])


def test_the_command(cli, tmp_path):
    pl.DataFrame(EDGES, ["source", "target"], orient="row").write_csv(tmp_path / "e.csv")
    rows = cli(
        "communities", "e.csv", "-k", 2, "-o", "m.dy", "--no-data", "--format", "json"
    ).rows()
    assert rows == dy.Communities(2).fit(EDGES).assignments().to_dicts()
    assert cli("apply", "m.dy", "--format", "json").rows() == rows
    assert "cohesion" in cli("communities", "e.csv", "--summary").out
    assert "modularity" in cli("info", "m.dy").out
    assert "CPU only" in cli("communities", "e.csv", "--device", "cuda", fails=True).err


def test_football(data):
    found = dy.Communities(12).fit(data / "graphs/football-edges.csv").assignments()
    truth = pl.read_csv(data / "graphs/football-labels.csv", infer_schema=False).join(found, "node")
    assert normalized_mutual_info_score(truth["label"], truth["community"]) >= 0.92
