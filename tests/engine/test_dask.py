"""Fits on a real cluster of two processes, and from disk, against the same fits in memory."""

import os
import signal

import numpy as np
import pytest
from discovery import unlisted
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import dyadica as dy
from dyadica.engine.distributed.shards import InMemory, RemoteBlocks, Shards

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
]
MODELS += unlisted(MODELS, portable=True, n_components=3, n_clusters=3)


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


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_fit_on_the_cluster_matches_one_here(client, model):
    here = clone(model).set_params(random_state=0).fit(counts())
    there = clone(clone(here).set_params(client=client)).fit(counts())
    assert_close(factors(there), factors(here))
    if hasattr(here, "row_factors_"):
        assert_close(there.row_factors_, here.row_factors_)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_fit_from_disk_matches_one_in_memory(model, tmp_path):
    solver, X = model._solver(), counts()
    shards = Shards(
        [InMemory(X[a:b]) for a, b in ((0, 50), (50, 50), (50, 120))],
        [50, 0, 70],
        70,
        str(tmp_path),
    )
    assert_close(solver.fit(shards).H, solver.fit(X).H)
    assert not list(tmp_path.iterdir())


def test_a_fit_from_disk_does_not_pile_up_files(tmp_path, monkeypatch):
    shards, sizes = Shards([InMemory(counts())] * 2, [120, 120], 70, str(tmp_path)), []
    solver = dy.KMeans(3, max_iter=6, tol=0)._solver()
    monkeypatch.setattr(
        type(solver), "_converged", lambda *_: sizes.append(len(list(tmp_path.rglob("*"))))
    )
    solver.fit(shards)
    assert sizes[-4] == sizes[-1] > 0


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


@pytest.mark.parametrize("model", [dy.LDA(3), dy.ImplicitALS(3), dy.PMF(3)], ids=repr)
def test_what_travels_does_not_grow_with_the_rows(client, model, monkeypatch):
    import pickle

    from dyadica.engine.distributed.workers import Workers

    call, sizes = Workers.call, []

    def measured(self, method, each):
        results = call(self, method, each)
        if method == "run" and each[0][1].__name__ != "_row_factors":  # the result, at the end
            sizes[-1].append(len(pickle.dumps((each[0], results))))
        return results

    monkeypatch.setattr(Workers, "call", measured)
    for rows in 100, 5000:
        sizes.append([])
        clone(model).set_params(max_iter=6, client=client).fit(counts(rows))
    assert max(sizes[1]) == pytest.approx(max(sizes[0]), rel=0.02)


def test_other_models_and_bad_addresses_are_refused_by_name():
    with pytest.raises(dy.DyadicaError, match="BayesianPMF runs on the CPU only, in this process"):
        dy.BayesianPMF(client="local").fit(counts())
    with pytest.raises(dy.DyadicaError, match="whole matrix in memory"):
        dy.PLSA(beta="auto")._solver().fit(Shards([InMemory(counts())], [120], 70))
    with pytest.raises(dy.DyadicaError, match="not on both"):
        dy.LDA(client="local", device="cuda").fit(counts())
    with pytest.raises(dy.DyadicaError, match="Cannot reach a Dask scheduler"):
        dy.LDA(client="nonsense://127.0.0.1:1").fit(counts())


def test_a_worker_killed_in_mid_fit_is_survived(client, monkeypatch, notes):
    model, steps, plain_sum = dy.LDA(3, max_iter=15, random_state=0), [], RemoteBlocks.sum
    expected, victim = model.fit(counts()).components_, min(client.run(os.getpid).values())

    def deadly(self, step, *arguments):
        steps.append(step.__name__)
        if len(steps) == 45:
            os.kill(victim, signal.SIGKILL)
        return plain_sum(self, step, *arguments)

    monkeypatch.setattr(RemoteBlocks, "sum", deadly)
    assert_close(model.set_params(client=client).fit(counts()).components_, expected)
    assert "worker was lost" in notes()
    client.wait_for_workers(2)
