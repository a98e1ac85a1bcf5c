"""Interruptions and awkward surroundings."""

import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone

import dyadica as dy
from dyadica.store import checkpoints

X = sparse.csr_array(np.random.default_rng(0).poisson(0.8, (60, 40)).astype(float))
RESUMABLE = [
    dy.NMF(3),
    dy.NMF(3, beta_loss=1, n_init=2),
    dy.NMF(3, solver="anls"),
    dy.TruncatedSVD(3),
    dy.ImplicitALS(3),
    dy.LDA(3, max_iter=12),
    dy.PLSA(3, beta="auto", max_iter=30),
    dy.PoissonFactors(3),
    dy.PMF(3),
    dy.BayesianPMF(3, max_iter=12),
    dy.GaussianPLSA(3),
    dy.RBM(3, max_iter=12),
    dy.KMeans(5),
    dy.GaussianMixture(3),
]


def learned(model):
    return next(
        getattr(model, name)
        for name in ("components_", "means_", "cluster_centers_")
        if hasattr(model, name)
    )


@pytest.mark.parametrize("model", RESUMABLE, ids=repr)
def test_an_interrupted_fit_resumes_to_the_same_bits(model, tmp_path, monkeypatch, notes):
    model, offer, offers = clone(model).set_params(random_state=0), checkpoints._File.offer, []

    def interrupting(*arguments):
        offer(*arguments)
        offers.append(None)
        if len(offers) == stop_at:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints._File, "offer", interrupting)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    expected, stop_at = learned(clone(model).fit(X)), None
    with dy.checkpoints(tmp_path, every=1e9):
        clone(model).fit(X)
    steps, stop_at = len(offers), len(offers) + max(1, len(offers) * 3 // 4)
    with pytest.raises(KeyboardInterrupt), dy.checkpoints(tmp_path, every=0):
        clone(model).fit(X)
    with dy.checkpoints(tmp_path, every=1e9):
        assert_array_equal(learned(model.fit(X)), expected)
    assert len(offers) == 2 * steps  # no iteration was run twice
    assert "Resuming" in notes()
    assert not list(tmp_path.iterdir())


def test_a_checkpoint_of_other_data_or_a_damaged_one_is_not_used(tmp_path, notes):
    model = dy.NMF(3, init="random", random_state=0)
    with pytest.raises(KeyboardInterrupt), dy.checkpoints(tmp_path, every=0):
        expected = model.fit(X).components_
        raise KeyboardInterrupt
    with dy.checkpoints(tmp_path):
        model.fit(X[::-1])
    assert "Resuming" not in notes()
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-4] + b"oops")
    with dy.checkpoints(tmp_path):
        assert_array_equal(model.fit(X).components_, expected)
    assert "damaged" in notes()


def command(*arguments, before="", **options):
    program = f"{before}\nfrom dyadica.cli import main; main()"
    return subprocess.Popen(
        [sys.executable, "-c", program, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


@pytest.mark.slow
def test_a_kill_or_a_full_disk_during_an_update_leaves_the_old_model(sample, tmp_path):
    model, more = tmp_path / "m.dy", tmp_path / "more.csv"
    dy.Recommender().fit(sample / "purchases.csv").save(model)
    more.write_text("user,item\nnew,b01\n")
    before = model.read_bytes()
    killed = command(
        "update", model, more, before="import os; os.fsync = lambda _: os.kill(os.getpid(), 9)"
    )
    killed.communicate()
    full = command(
        "update",
        model,
        more,
        before="import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (4000, 4000))",
    )
    assert full.communicate()[1].splitlines()[-1].startswith("Error: Cannot write")
    assert (killed.returncode, full.returncode) == (-signal.SIGKILL, 1)
    assert model.read_bytes() == before


@pytest.mark.slow
def test_ctrl_c_ends_a_command_quietly_and_writes_nothing(sample, tmp_path):
    endless = "--model", "plsa", "-k", 6, "--set", "tol=0", "--set", "max_iter=1000000000"
    process = command("topics", sample / "articles.csv", *endless, "-o", tmp_path / "m.dy")
    while not process.stderr.readline().startswith("Read"):
        assert process.poll() is None
    time.sleep(1.5)
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
@pytest.mark.parametrize(
    ("task", "source"),
    [("Recommender(model='als')", "purchases.csv"), ("Topics(3)", "articles.csv")],
)
def test_a_signal_in_mid_fit_leaves_no_data_in_the_temporary_folder(
    task, source, ending, sample, tmp_path
):
    program = f"""
import os, dyadica as dy
from dyadica.models.fitting import Solver
Solver._converged = lambda *_: os.kill(os.getpid(), {int(ending)})
dy.{task}.fit({str(sample / source)!r}, memory="500MB")
"""
    run = subprocess.run(
        [sys.executable, "-c", program],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )
    assert run.returncode == -ending
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("handler", ["SIG_DFL", "SIG_IGN"])
def test_a_signal_in_mid_save_leaves_no_draft_unless_it_is_ignored(
    ending, handler, sample, tmp_path
):
    before = (
        f"import os, signal; signal.signal({int(ending)}, signal.{handler})\n"
        f"os.fsync = lambda _: signal.raise_signal({int(ending)})"
    )
    process = command("train", sample / "purchases.csv", "-o", tmp_path / "m.dy", before=before)
    assert "Traceback" not in process.communicate()[1]
    expected = (-ending, []) if handler == "SIG_DFL" else (0, ["m.dy"])
    assert (process.returncode, [path.name for path in tmp_path.iterdir()]) == expected


def test_eight_threads_share_a_model_that_is_still_in_its_file(sample, tmp_path):
    def work(task):
        return task.search("comet").rows(), dy.Clusters(3).fit(task.corpus).describe().rows()

    (topics := dy.Topics(3).fit(sample / "articles.csv")).save(tmp_path / "m.dy")
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, [dy.load(tmp_path / "m.dy")] * 8)) == [work(topics)] * 8


@pytest.mark.slow
def test_joblib_workers_agree_with_this_process():
    model = dy.LDA(3, random_state=0)
    for fitted in joblib.Parallel(2)(joblib.delayed(clone(model).fit)(X) for _ in range(2)):
        assert_array_equal(fitted.components_, model.fit(X).components_)


@pytest.mark.slow
def test_an_install_that_cannot_be_written_to_with_no_home(tmp_path):
    shutil.copytree(
        Path(dy.__file__).parent, tmp_path / "dyadica", ignore=shutil.ignore_patterns("__pycache__")
    )
    for folder in [path for path in tmp_path.rglob("") if path.is_dir()]:
        (folder / "__pycache__").touch()  # a file in the way stops root too, unlike permissions
    bare = {
        name: value for name, value in os.environ.items() if not name.startswith(("NUMBA", "XDG"))
    }
    program = "import dyadica as dy; print(dy.__file__, dy.Vectorizer().fit(['fox']).vocabulary_)"
    out = subprocess.check_output(
        [sys.executable, "-c", program],
        env=bare | {"HOME": "/dev/null/none", "PYTHONPATH": str(tmp_path)},
        text=True,
    )
    assert out == f"{tmp_path}/dyadica/__init__.py {{'fox': 0}}\n"
