"""Whole fits on a card, or on the stand-in for one, against the same fits on the CPU."""

import os
import pickle
import subprocess
import sys
from functools import partial
from inspect import signature
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from discovery import unlisted
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal
from scipy import sparse
from sklearn.base import clone

import dyadica as dy
from dyadica.engine.devices import send, using
from dyadica.engine.matrix import checked
from dyadica.store import checkpoints

pytestmark = pytest.mark.slow

MODELS = [
    dy.NMF(3, max_iter=4),
    dy.NMF(3, max_iter=4, beta_loss="kullback-leibler", init="random"),
    dy.PLSA(3, max_iter=3),
    dy.LDA(3, max_iter=6),
    dy.TruncatedSVD(3, n_iter=3),
    dy.ImplicitALS(3, max_iter=3),
    dy.PMF(2, max_iter=5),
]
MODELS += unlisted(MODELS, portable=True, n_components=2, n_clusters=2, max_iter=3)
VARIANTS = [
    dy.NMF(3, max_iter=3, solver="mu", init="random", alpha_W=0.01, l1_ratio=0.5),
    dy.NMF(3, max_iter=3, init="nndsvda", alpha_W=0.01, l1_ratio=0.5, n_init=2),
    dy.NMF(3, max_iter=3, beta_loss=1, solver="mu", alpha_W=0.01),
    dy.PLSA(3, max_iter=3, beta=0.8),
    dy.PLSA(2, max_iter=10, beta="auto"),
    dy.LDA(51, max_iter=6),
    dy.TruncatedSVD(1, n_iter=3),
    dy.PMF(2, max_iter=3, biases=False, regularization=1),
    dy.KMeans(3, max_iter=3, spherical=True),
    *(
        dy.GaussianMixture(2, max_iter=3, covariance_type=kind, reg_covar=0.1)
        for kind in ("tied_diag", "spherical", "full", "tied")
    ),
]
QUERIES = "transform", "predict", "predict_proba", "score_samples", "score", "complete"


def counts(rows=40, columns=9):
    random = np.random.default_rng(0)
    rates = random.gamma(0.5, 1, (rows, 3)) @ random.gamma(0.5, 2, (3, columns))
    return random.poisson(rates).astype(np.float32)


@pytest.fixture(scope="module")
def X():
    return sparse.csr_array(counts())


def assert_close(found, expected):
    assert type(found) is type(expected)
    assert_allclose(found, expected, atol=5e-3 * np.abs(expected).max())


def on_both(gpu, model, X, **options):
    here, there = (
        clone(model).set_params(random_state=0, device=device).fit(X, **options)
        for device in ("cpu", gpu)
    )
    assert_close(there.components_, here.components_)
    assert_close(there.loss_history_, here.loss_history_)
    return here, there


@pytest.mark.parametrize("form", [sparse.csr_array, np.asarray])
@pytest.mark.parametrize("model", MODELS + VARIANTS, ids=repr)
def test_fits_queries_and_updates_agree_with_the_cpu(gpu, model, form):
    if getattr(model, "covariance_type", None) in ("full", "tied"):  # they refuse sparse rows
        form = np.asfortranarray if form is sparse.csr_array else form
    X = form(counts())
    here, there = on_both(gpu, model, X)
    there = pickle.loads(pickle.dumps(there))
    for name in filter(partial(hasattr, here), QUERIES):
        assert_close(getattr(there, name)(X[:9]), getattr(here, name)(X[:9]))
    if hasattr(here, "recommend"):
        assert_close(
            there.recommend(X, 3, exclude_seen=False)[1],
            here.recommend(X, 3, exclude_seen=False)[1],
        )
    if hasattr(here, "partial_fit"):
        wider = form(counts(12, 11))
        assert_close(there.partial_fit(wider).components_, here.partial_fit(wider).components_)


@pytest.mark.parametrize("with_rows", [False, True])
@pytest.mark.parametrize(
    "model", [m for m in MODELS if "H" in signature(m.fit).parameters], ids=repr
)
def test_a_given_start_agrees_with_the_cpu(gpu, X, model, with_rows):
    W, H = (np.random.default_rng(0).random((size, model.n_components)) for size in X.shape)
    on_both(gpu, model, X, W=W if with_rows else None, H=H.T)


@pytest.mark.parametrize(
    "X",
    [
        counts(60, 80),
        sparse.csr_array(counts(60, 300) // 4),
        counts().astype(np.float64),
        counts() + np.float32(1e5) * (np.arange(40) % 2)[:, None].astype(np.float32),
        np.repeat(counts(2), 9, axis=0),
    ],
    ids=["wide", "like text", "float64", "far apart", "fewer points than clusters"],
)
@pytest.mark.parametrize(
    "model", [dy.KMeans(3), dy.GaussianMixture(3), dy.TruncatedSVD(2)], ids=repr
)
def test_data_that_takes_another_path_agrees_with_the_cpu(gpu, model, X):
    here, there = (clone(model).set_params(random_state=0, device=at).fit(X) for at in ("cpu", gpu))
    assert there.components_.dtype == here.components_.dtype
    assert there.loss_history_[-1] == pytest.approx(here.loss_history_[-1], rel=1e-2, abs=1e-2)


def test_sample_weights_agree_with_the_cpu(gpu, X):
    on_both(gpu, dy.KMeans(3), X, sample_weight=np.arange(X.shape[0]))


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_fit_resumes_from_its_checkpoint(gpu, X, model, tmp_path, monkeypatch, notes):
    model = clone(model).set_params(random_state=0, device=gpu)
    expected, offer = model.fit(X).components_, checkpoints._File.offer

    def interrupting(*arguments):
        offer(*arguments)
        monkeypatch.undo()
        raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints._File, "offer", interrupting)
    with pytest.raises(KeyboardInterrupt), dy.checkpoints(tmp_path, every=0):
        model.fit(X)
    with dy.checkpoints(tmp_path):
        assert_array_equal(model.fit(X).components_, expected)
    assert "Resuming" in notes()


@pytest.mark.parametrize(
    ("task", "model"),
    [
        *((dy.Topics, name) for name in ("lda", "nmf", "plsa", "lsa")),
        *((dy.Clusters, name) for name in ("kmeans", "gmm")),
    ],
)
def test_models_of_documents_agree_with_the_cpu(gpu, sample, task, model, tmp_path):
    source = sample / "articles.csv"
    here, there = (
        task(3, model=model, max_iter=5, random_state=0, device=at).fit(source)
        for at in ("cpu", gpu)
    )
    assert_frame_equal(there.apply(source), here.apply(source), abs_tol=0.02)
    there.save(tmp_path / "model.dy")
    assert_frame_equal(
        dy.load(tmp_path / "model.dy").apply(source), there.apply(source), abs_tol=0.02
    )


@pytest.mark.parametrize("model", ["als", "plsa", "nmf", "pmf", "bias"])
def test_recommenders_agree_with_the_cpu(gpu, model):
    X = counts(40, 30)
    users, items = X.nonzero()
    events = pl.DataFrame({"user": users, "item": items, "rating": X[users, items].clip(1, 5)})
    settings = {"random_state": 0, "max_iter": 4} | ({} if model == "bias" else {"n_components": 3})
    here, there = (
        dy.Recommender(model, device=at, **settings).fit(events[:-20]).update(events[-20:])
        for at in ("cpu", gpu)
    )
    assert_close(*(each.recommend(range(12))["score"].to_numpy() for each in (there, here)))


def test_parts_agree_with_the_cpu(gpu):
    here, there = (dy.Parts(3, random_state=0, device=at).fit(counts()) for at in ("cpu", gpu))
    assert_frame_equal(there.apply(counts()), here.apply(counts()), abs_tol=0.05)


@pytest.fixture
def torch(gpu):
    """PyTorch, with its process-wide settings put back afterwards."""
    import torch

    yield torch
    torch.set_default_dtype(torch.float32)
    torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_the_callers_pytorch_settings_change_nothing(gpu, torch, X, model):
    model = clone(model).set_params(random_state=0, device=gpu)
    expected = model.fit(X).components_
    torch.set_default_dtype(torch.float64)
    torch.set_float32_matmul_precision("medium")
    with torch.autocast("cuda"):
        assert_array_equal(model.fit(X).components_, expected)
    assert torch.get_float32_matmul_precision() == "medium"


def test_rows_of_several_segments_ignore_the_default_dtype(gpu, torch):
    from dyadica.engine.cuda.sweeps import _split_rows

    torch.set_default_dtype(torch.float64)
    long_rows = send(checked(sparse.csr_array(np.ones((2, 3000))))[0], gpu)
    assert _split_rows(long_rows).partials.data.dtype == torch.float32


@pytest.mark.parametrize("by_backend", [False, True])
def test_products_have_full_precision_until_the_last_fit_ends(gpu, torch, by_backend):
    matmul = torch.backends.cuda.matmul
    if by_backend:
        matmul.fp32_precision = "tf32"
    else:
        torch.set_float32_matmul_precision("high")
    first, second = using(gpu), using(gpu)  # as two threads would overlap
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert torch.get_float32_matmul_precision() == "highest"
        assert matmul.fp32_precision == "ieee"
    assert matmul.fp32_precision == "tf32"


def test_one_seed_gives_one_result(gpu, X):
    first, second = (dy.ImplicitALS(3, max_iter=2, device=gpu, random_state=1).fit(X) for _ in "ab")
    assert_array_equal(first.components_, second.components_)


@pytest.mark.parametrize("name", ["PoissonFactors", "BayesianPMF", "GaussianPLSA", "RBM"])
def test_other_models_refuse_by_name(X, name):
    with pytest.raises(dy.DyadicaError, match=f"{name} runs on the CPU only"):
        getattr(dy, name)(device="cuda").fit(X)


def test_a_missing_extra_is_named(X, monkeypatch):
    monkeypatch.setitem(sys.modules, "array_api_compat", None)
    monkeypatch.setattr(sys, "platform", "linux")
    with pytest.raises(dy.DyadicaError, match="extra 'gpu'"):
        dy.NMF(2, device="cuda").fit(X)


def test_other_systems_are_told_that_triton_needs_linux(X, monkeypatch):
    monkeypatch.setitem(sys.modules, "array_api_compat", None)
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(dy.DyadicaError, match="Triton, which runs on Linux only"):
        dy.NMF(2, device="cuda").fit(X)


@pytest.mark.parametrize("compiler", [None, "/bin/false"], ids=["absent", "failing"])
def test_a_missing_c_compiler_is_named(gpu, X, compiler, tmp_path, monkeypatch):
    from triton.runtime import build

    def first_launch(*_):
        build.compile_module_from_src("#include <Python.h>", "launcher")

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CC", compiler) if compiler else monkeypatch.delenv("CC", raising=False)
    monkeypatch.setattr("dyadica.engine.cuda.product", first_launch)
    with pytest.raises(dy.DyadicaError, match="C compiler and Python's headers"):
        dy.NMF(2, device=gpu).fit(X)


def test_a_missing_card_is_named(gpu, X):
    with pytest.raises(dy.DyadicaError, match="There is no GPU 'cuda:99'"):
        dy.NMF(1, device="cuda:99").fit(X)


def test_too_little_memory_on_the_card_is_named(gpu, X, monkeypatch):
    import torch

    def full(*_):
        raise torch.OutOfMemoryError(
            "CUDA out of memory. Tried to allocate 9 GiB. GPU 0 has 1 GiB free. More"
        )

    monkeypatch.setattr("dyadica.engine.cuda.transpose", full)
    with pytest.raises(dy.DyadicaError, match=r"too little memory.*9 GiB.*1 GiB free"):
        dy.NMF(2, device=gpu).fit(X)


def test_the_kernels_compile_for_an_h100(gpu, tmp_path):
    script = Path(__file__).with_name("compile_for_h100.py")
    compiling = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    assert subprocess.check_output([sys.executable, script, "1", "100"], env=compiling) == b"16\n"
