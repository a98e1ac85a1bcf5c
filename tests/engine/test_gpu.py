"""Whole fits on a card, or under Triton's interpreter, against the same fits on the CPU."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from discovery import unlisted
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import dyadica as dy
from dyadica.engine.devices import send, using
from dyadica.engine.matrix import checked

pytestmark = pytest.mark.slow

MODELS = [
    dy.NMF(3, max_iter=4),
    dy.NMF(3, max_iter=3, solver="mu", init="random", alpha_W=0.01, l1_ratio=0.5),
    dy.NMF(3, max_iter=4, beta_loss="kullback-leibler", init="random"),
    dy.PLSA(3, max_iter=3),
    dy.LDA(13, max_iter=6),
    dy.TruncatedSVD(3, n_iter=3),
    dy.ImplicitALS(3, max_iter=3),
    dy.PMF(2, max_iter=5),
]
MODELS += unlisted(MODELS, portable=True, n_components=2, n_clusters=2, max_iter=3)


@pytest.fixture(scope="module")
def X():
    random = np.random.default_rng(0)
    return sparse.csr_array(
        random.poisson(random.gamma(0.5, 1, (12, 3)) @ random.gamma(0.5, 2, (3, 9)))
    )


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_fit_agrees_with_the_cpu(gpu, X, model):
    here = clone(model).set_params(random_state=0).fit(X)
    there = clone(here).set_params(device=gpu).fit(X)
    assert isinstance(there.components_, np.ndarray)
    assert_allclose(there.components_, here.components_, rtol=2e-3, atol=2e-3)
    assert_allclose(there.loss_history_, here.loss_history_, rtol=1e-3)
    method = "transform" if hasattr(here, "transform") else "predict_proba"
    assert_allclose(*(getattr(each, method)(X[:2]) for each in (there, here)), rtol=5e-3, atol=5e-3)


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
    with torch.autocast("cuda" if torch.cuda.is_available() else "cpu"):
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
    with pytest.raises(dy.DyadicaError, match="extra 'gpu'"):
        dy.NMF(2, device="cuda").fit(X)


def test_a_missing_card_is_named(gpu):
    program = "import dyadica, numpy; dyadica.NMF(1, device='cuda').fit(numpy.ones((2, 2)))"
    hidden = os.environ | {"TRITON_INTERPRET": "0", "CUDA_VISIBLE_DEVICES": ""}
    run = subprocess.run(
        [sys.executable, "-c", program], env=hidden, capture_output=True, text=True
    )
    assert "There is no GPU 'cuda'" in run.stderr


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
