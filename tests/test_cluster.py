"""Fits on a real cluster of two processes, and from disk, against the same fits in memory."""

import gzip
import os
import re
import signal

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import dyadica as dy
from dyadica.engine.spread import Ready, Shards, SpreadBlocks

distributed = pytest.importorskip("distributed", reason="the extra 'dask' is not installed")
pytestmark = pytest.mark.xdist_group("cluster")

MODELS = [
    dy.NMF(3, max_iter=15, tol=0),
    dy.NMF(3, max_iter=15, tol=0, beta_loss=1),
    dy.PLSA(3, max_iter=15),
    dy.LDA(3, max_iter=15),
    dy.TruncatedSVD(3),
    dy.ImplicitALS(3, max_iter=5),
    dy.PMF(2, max_iter=8, tol=0),
    dy.KMeans(3),
    dy.GaussianMixture(3),
]


def counts(rows=120):
    random = np.random.default_rng(0)
    return sparse.csr_array(
        random.poisson(random.gamma(0.3, 1, (rows, 3)) @ random.gamma(0.5, 2, (3, 70))).astype(
            float
        )
    )


def factors(model):
    return next(
        getattr(model, name)
        for name in ("components_", "means_", "cluster_centers_")
        if hasattr(model, name)
    )


def assert_close(found, expected):
    assert_allclose(found, expected, atol=1e-3 * np.abs(expected).max())


@pytest.fixture(scope="module")
def client():
    from dyadica.engine.cluster import connect

    dy.set_threads(2)
    with connect("dask:local") as client:
        assert all(worker.startswith("tcp://127.0.0.1:") for worker in client.nthreads())
        assert len(set(client.run(os.getpid).values()) - {os.getpid()}) == 2
        yield client
    client.cluster.close()


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_fit_on_the_cluster_matches_one_here(client, model):
    here = clone(model).set_params(random_state=0).fit(counts())
    there = clone(clone(here).set_params(client=client)).fit(counts())
    assert_close(factors(there), factors(here))
    if hasattr(here, "row_factors_"):
        assert_close(there.row_factors_, here.row_factors_)


@pytest.mark.parametrize("model", MODELS[:6] + MODELS[7:], ids=repr)
def test_a_fit_from_disk_matches_one_in_memory(model, tmp_path):
    solver, X = model._solver(), counts()
    shards = Shards(
        [Ready(X[a:b]) for a, b in ((0, 50), (50, 50), (50, 120))], [50, 0, 70], 70, str(tmp_path)
    )
    assert_close(solver.fit(shards).H, solver.fit(X).H)
    assert not list(tmp_path.iterdir())


def test_dask_arrays_and_frames(client):
    import dask.array
    import dask.dataframe
    import pandas as pd

    X, model = counts().toarray(), dy.NMF(3, max_iter=15, tol=0, random_state=0)
    expected, array = model.fit(X).components_, dask.array.from_array(X, chunks=(50, 30))
    in_workers = client.persist(array.rechunk({1: -1}).map_blocks(sparse.csr_array))
    for source in array, in_workers, dask.dataframe.from_pandas(pd.DataFrame(X), 3):
        assert_close(model.set_params(client=client).fit(source).components_, expected)
    with pytest.raises(dy.DyadicaError, match="Negative values"):
        model.fit(dask.array.concatenate([array, -array]))


def test_top_n_on_the_cluster(client):
    model = dy.ImplicitALS(3, random_state=0).fit(counts())
    expected = model.recommend(counts(), 5, users=slice(None))[0]
    assert_array_equal(
        model.set_params(client=client).recommend(counts(), 5, users=slice(None))[0], expected
    )


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    """One corpus in three formats, with line breaks and quotes in its cells, and the whole of it."""
    random, folder = np.random.default_rng(0), tmp_path_factory.mktemp("shards")
    words = np.array([a + b + "x" for a in "bcdf" for b in "aeiouklmnp"]).reshape(4, 10)
    texts = ['"\n'.join(random.choice(words[min(i % 10 // 2, 3)], 25)) for i in range(600)]
    table = pl.DataFrame({"id": [f"d{i}" for i in range(600)], "text": texts})
    table[:200].write_csv(folder / "a.csv")
    (folder / "b.jsonl.gz").write_bytes(gzip.compress(table[200:400].write_ndjson().encode()))
    table[400:].write_parquet(folder / "c.parquet")
    return folder, table


@pytest.mark.parametrize("model", ["lda", "nmf", "lsa"])
@pytest.mark.parametrize("where", ["disk", "cluster"])
def test_topics_from_files_in_pieces_match_those_in_memory(
    request, shards, model, where, monkeypatch, notes
):
    monkeypatch.setattr("dyadica.io.streaming.BYTES_FOR_TEXT", 100_000)
    monkeypatch.setattr("dyadica.io.streaming.BYTES_FOR_ENTRY", 500_000)
    expected = dy.Topics(4, model=model).fit(shards[1])
    if where == "disk":
        found = dy.Topics(4, model=model).fit(shards[0], memory="1GB")
    else:
        found = dy.Topics(4, model=model, client=request.getfixturevalue("client")).fit(shards[0])
    assert int(re.search(r"in (\d+) pieces", notes())[1]) > 6
    assert (found.terms, found.facts["documents"], found.holds_data) == (expected.terms, 600, False)
    order = np.abs(expected.components @ found.components.T).argmax(axis=1)
    assert_allclose(found.components[order], expected.components, atol=2e-3)


def test_workers_write_mixtures_and_recommendations(client, shards, sample, cli, monkeypatch):
    monkeypatch.setattr("dyadica.tasks.spreading.USERS_IN_A_FILE", 20)
    address = client.scheduler.address
    cli("topics", shards[0], "-k", 4, "--scheduler", address, "-o", "t.dy")
    cli("apply", "t.dy", shards[0], "--scheduler", address, "-o", "mixtures")
    assert pl.read_parquet("mixtures").equals(dy.load("t.dy").apply(shards[1]))
    cli("train", sample / "purchases.csv", "--model", "als", "--scheduler", address, "-o", "s.dy")
    cli("recommend", "s.dy", "--all", "--scheduler", address, "-o", "lists")
    assert pl.read_parquet("lists").drop("score").equals(dy.load("s.dy").recommend().drop("score"))
    assert (
        "is neither"
        in cli("recommend", "s.dy", "--all", "--scheduler", address, "-o", "lists", fails=True).err
    )
    assert "at least 464MB" in cli("topics", shards[0], "--memory", "1MB", fails=True).err


def test_what_travels_does_not_grow_with_the_documents(client, monkeypatch):
    import pickle

    from dyadica.engine.cluster import Workers

    call, sizes = Workers.call, []

    def measured(self, method, each):
        results = call(self, method, each)
        if method == "run" and each[0][1].__name__ == "local_step":
            sizes[-1].append(len(pickle.dumps((each[0], results))))
        return results

    monkeypatch.setattr(Workers, "call", measured)
    for rows in 100, 5000:
        sizes.append([])
        dy.LDA(3, max_iter=6, client=client).fit(counts(rows))
    assert max(sizes[1]) == pytest.approx(max(sizes[0]), rel=0.02)


def test_other_models_and_bad_addresses_are_refused_by_name():
    with pytest.raises(dy.DyadicaError, match="BayesianPMF runs on the CPU only, in this process"):
        dy.BayesianPMF(client="local").fit(counts())
    with pytest.raises(dy.DyadicaError, match="whole matrix in memory"):
        dy.PLSA(beta="auto")._solver().fit(Shards([Ready(counts())], [120], 70))
    with pytest.raises(dy.DyadicaError, match="not on both"):
        dy.LDA(client="local", device="cuda").fit(counts())
    with pytest.raises(dy.DyadicaError, match="Cannot reach a Dask scheduler"):
        dy.LDA(client="nonsense://127.0.0.1:1").fit(counts())


def test_a_worker_killed_in_mid_fit_is_survived(client, monkeypatch, notes):
    model, steps, plain_sum = dy.LDA(3, max_iter=15, random_state=0), [], SpreadBlocks.sum
    expected, victim = model.fit(counts()).components_, min(client.run(os.getpid).values())

    def deadly(self, step, *arguments):
        steps.append(step.__name__)
        if len(steps) == 45:
            os.kill(victim, signal.SIGKILL)
        return plain_sum(self, step, *arguments)

    monkeypatch.setattr(SpreadBlocks, "sum", deadly)
    assert_close(model.set_params(client=client).fit(counts()).components_, expected)
    assert "worker was lost" in notes()
