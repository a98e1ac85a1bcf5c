"""Fits on a real cluster of two processes, and from disk, against the same fits in memory."""

import copy
import os
import pickle
import subprocess
import sys
import tempfile
from importlib import import_module

import numpy as np
import pytest
from clusters import counts, factors, in_this_process
from discovery import unlisted
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import dyadica as dy
from dyadica.engine import threads
from dyadica.engine.distributed import placement
from dyadica.engine.distributed.disk import DiskStore
from dyadica.engine.distributed.shards import InMemory, Shards

distributed = pytest.importorskip("distributed", reason="the extra 'dask' is not installed")
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cluster")]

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


def test_a_fit_from_disk_reuses_the_space_in_its_file(tmp_path, monkeypatch):
    shards = Shards([InMemory(counts())] * 2, [120, 120], 70)
    solver = dy.KMeans(3, max_iter=8, tol=0)._solver()
    sizes = []
    with tempfile.TemporaryFile() as file:
        monkeypatch.setattr(placement, "TemporaryFile", lambda dir: file)
        monkeypatch.setattr(
            type(solver), "_converged", lambda *_: sizes.append(os.fstat(file.fileno()).st_size)
        )
        solver.fit(shards)
    assert sizes[-4] == sizes[-1] > 0


def test_an_array_that_is_still_mapped_keeps_its_place_on_disk():
    with tempfile.TemporaryFile() as file:
        store = DiskStore(file)
        first = store._write(np.full(5000, 1.0)).mapped()
        second = store._write(np.full(5000, 2.0)).mapped()
        assert (first.sum(), second.sum()) == (5000, 10_000)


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


def test_other_models_and_bad_addresses_are_refused_by_name():
    with pytest.raises(dy.DyadicaError, match="BayesianPMF runs on the CPU only, in this process"):
        dy.BayesianPMF(client="local").fit(counts())
    with pytest.raises(dy.DyadicaError, match="whole matrix in memory"):
        dy.PLSA(beta="auto")._solver().fit(Shards([InMemory(counts())], [120], 70))
    with pytest.raises(dy.DyadicaError, match="not on both"):
        dy.LDA(client="local", device="cuda").fit(counts())
    with pytest.raises(dy.DyadicaError, match="Cannot reach a Dask scheduler"):
        dy.LDA(client="nonsense://127.0.0.1:1").fit(counts())


@pytest.mark.parametrize(
    "error", [FileNotFoundError("gone.npy"), ValueError("bad factors"), RuntimeError("no actor")]
)
def test_an_error_in_a_chunk_is_raised_as_it_is_and_at_once(client, error, notes):
    import dask.array

    def fail():
        raise error

    broken = dask.array.from_delayed(dask.delayed(fail)(), (120, 70), float)
    array = dask.array.concatenate([dask.array.from_array(counts().toarray()), broken])
    with pytest.raises(type(error), match=str(error)):
        dy.NMF(3, client=client).fit(array)
    assert "lost" not in notes()


def test_a_step_that_workers_cannot_import_is_an_error_and_no_hang(client, tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text("def load(): ...")
    monkeypatch.syspath_prepend(tmp_path)
    shards = Shards([InMemory(counts()), import_module("only_here").load], [120, 120], 70)
    with pytest.raises(ModuleNotFoundError, match="only_here"):
        dy.NMF(3, client=client)._solver().fit(shards)


def test_float64_is_turned_to_on_the_cluster_and_from_disk(client):
    random = np.random.default_rng(0)
    X = (random.normal(size=(300, 2)) + 1e5 * (np.arange(300) % 2)[:, None]).astype(np.float32)
    model = dy.GaussianMixture(2, means_init=X[:2], reg_covar=0)
    expected = [X[group::2].var(axis=0, dtype=np.float64) for group in range(2)]
    assert_allclose(clone(model).set_params(client=client).fit(X).covariances_, expected, 1e-4)
    fit = model._solver().fit(Shards([InMemory(X[:100]), InMemory(X[100:])], [100, 200], 2))
    assert_allclose(np.sort(fit.learned["variances"], 0), np.sort(expected, 0), 1e-4)


def test_what_holds_a_client_pickles_and_still_fits_on_the_cluster(client, sample):
    model = dy.NMF(3, max_iter=5, client=client, random_state=0).fit(counts())
    for twin in pickle.loads(pickle.dumps(model)), copy.deepcopy(model):
        assert twin.client == client.scheduler.address
        assert_array_equal(twin.transform(counts()), model.transform(counts()))
        assert_array_equal(twin.fit(counts()).components_, model.components_)
    assert model.client is client
    for task, source in (
        (dy.Topics(3, client=client), "articles.csv"),
        (dy.Clusters(3, client=client), "articles.csv"),
        (dy.Recommender(model="als", client=client), "purchases.csv"),
    ):
        pickle.loads(pickle.dumps(task)).fit(sample / source)
        twin = pickle.loads(pickle.dumps(task.fit(sample / source)))
        assert twin.info().equals(task.info())


@pytest.mark.parametrize("chosen", [None, 5])
def test_workers_in_this_process_leave_its_thread_count_alone(chosen):
    dy.set_threads(chosen)
    before = threads.get_threads()
    with in_this_process(threads=3) as client:
        model = dy.ImplicitALS(3, client=client).fit(counts())
        device = model._solver().device
        assert list(placement.map_on(device, lambda _: threads.get_threads(), [0])) == [3]
    assert threads.get_threads() == before


def test_a_fitted_model_outlives_its_cluster():
    with in_this_process() as client:
        model = dy.ImplicitALS(3, client=client).fit(counts())
        expected = model.recommend(counts())[0]
    for each in model, pickle.loads(pickle.dumps(model)):
        assert_array_equal(each.recommend(counts())[0], expected)


def test_a_script_with_no_main_guard_gets_one_message(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import dyadica as dy\n"
        "try:\n    dy.NMF(1, client='local').fit([[1.0, 2.0]])\n"
        "except dy.DyadicaError as error:\n    print(error)\n"
    )
    run = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=100)
    assert run.stdout.count('if __name__ == "__main__"') == 1
    assert run.stderr == ""


@pytest.mark.parametrize("lacking", ["worker", "scheduler"])
def test_a_cluster_without_dyadica_gets_one_message(lacking):
    def remove():
        sys.modules["dyadica"] = None

    scheduler = "import distributed, sys; c = distributed.LocalCluster(1, 1, host='127.0.0.1', dashboard_address=None, scheduler_kwargs={'dashboard_address': '127.0.0.1:0'}); print(c.scheduler_address, flush=True); sys.stdin.read(); c.close()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen([sys.executable, "-c", scheduler], **pipes) as process,
        distributed.Client(process.stdout.readline().strip(), set_as_default=False) as client,
    ):
        (client.run if lacking == "worker" else client.run_on_scheduler)(remove)
        with pytest.raises(dy.DyadicaError, match="cannot be imported in 1 of the cluster's"):
            dy.NMF(3, client=client).fit(counts())
