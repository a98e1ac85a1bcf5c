"""A GPU against PyTorch and against our own threads. Nothing here needs Polars."""

import numpy as np

import dyadica as dy
from benchmarks import data
from benchmarks.harness import compare, report, workload
from dyadica.engine import operations
from dyadica.engine.devices import send
from dyadica.engine.matrix import checked

ENTRIES, K = 100_000_000, 64


def _torch():
    import torch

    if not torch.cuda.is_available():
        raise ImportError("there is no GPU")
    return torch


def _csr(X):
    torch = _torch()
    return torch.sparse_csr_tensor(X.indptr.int(), X.indices, X.data, X.shape)


def _plain_ratio(X, W, H):
    torch = _torch()
    fitted = torch.sparse.sampled_addmm(X, W, H.T, beta=0).values() + 1e-30
    return W * (
        torch.sparse_csr_tensor(X.crow_indices(), X.col_indices(), X.values() / fitted, X.shape) @ H
    )


@workload("gpu-ratio")
def ratio_sweep():
    """One ratio sweep of 100M non-zeros at k=64, against sampled_addmm and a sparse product."""
    torch, X = _torch(), send(checked(data.large_counts(ENTRIES))[0], "cuda")
    from triton.testing import do_bench

    for label, A in ("the matrix", X), ("its transpose", X.T):
        W, H, out = (torch.rand(n, K, device="cuda") for n in (*A.shape, A.shape[0]))
        plain = _csr(A)
        ours = do_bench(lambda: operations.ratio(A, W, H, out), return_mode="median")  # noqa: B023
        peer = do_bench(lambda: _plain_ratio(plain, W, H), return_mode="median")  # noqa: B023
        error = float((out / _plain_ratio(plain, W, H) - 1).nan_to_num().abs().max())
        report(
            label,
            f"{ours:.2f} ms, PyTorch {peer:.2f} ms: {peer / ours:.1f}x; largest difference "
            f"{error:.0e} ({A.nnz:,} non-zeros)",
        )


def _plain_fit(X, iterations, priors):
    """Multiplicative updates for KL NMF; with priors, EM with pseudo-counts for LDA."""
    torch = _torch()
    A = torch.sparse_csr_tensor(
        *(torch.from_numpy(a).cuda() for a in (X.indptr, X.indices, X.data)), X.shape
    )
    At, (W, H) = A.t().to_sparse_csr(), (torch.rand(n, K, device="cuda") + 0.1 for n in X.shape)
    for _ in range(iterations):
        H /= H.sum(0)
        W = _plain_ratio(A, W, H) + priors[0]
        H = _plain_ratio(At, H, W) + priors[1]
    return H.T.cpu().numpy()


def _completion(X):
    from dyadica.models.topics.held_out import completion_score, split_tokens

    halves = split_tokens(checked(X)[0], 0.5, 0)
    return lambda topics: {
        "perplexity": np.exp(-completion_score(*halves, np.ascontiguousarray(topics.T)))
    }


@workload("gpu-fit", "kl", "lda")
def whole_fit(model):
    """A whole fit, transfers included, against as many plain PyTorch iterations."""
    X = data.large_counts(ENTRIES)
    train, iterations = X[5000:], []
    make = dy.LDA if model == "lda" else lambda k, **more: dy.NMF(k, beta_loss=1, **more)

    def ours(seed):
        fitted = make(K, device="cuda", random_state=seed).fit(train)
        iterations.append(fitted.n_iter_)
        return fitted.components_

    priors = (0.1, 0.01) if model == "lda" else (1e-12, 1e-12)
    compare(
        ours,
        {"plain PyTorch": lambda _: _plain_fit(train, iterations[-1], priors)},
        _completion(X[:5000]),
    )
    report("iterations", iterations[1:])


@workload("gpu-cpu", "nmf", "kl", "lda", "als")
def against_threads(model):
    """A whole default fit, transfers included, against the same on all CPU threads."""
    _torch()
    X = data.large_counts(ENTRIES)
    estimator = {
        "nmf": dy.NMF(K),
        "kl": dy.NMF(K, beta_loss=1),
        "lda": dy.LDA(K),
        "als": dy.ImplicitALS(K),
    }[model]

    def on(device):
        return lambda seed: estimator.set_params(device=device, random_state=seed).fit(X)

    estimator.set_params(device="cpu").fit(X[:2000])  # compiles the kernels
    compare(
        on("cuda"),
        {"CPU": on("cpu")},
        lambda fit: {"loss": fit.loss_history_[-1], "iterations": fit.n_iter_},
        label="GPU",
    )
