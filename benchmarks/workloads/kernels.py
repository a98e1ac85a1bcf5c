"""Single kernels, with this processor's widest vectors and with AVX2 alone."""

import os
import platform
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from statistics import median
from unittest.mock import patch

import dyadica as dy
from benchmarks import data
from benchmarks.harness import WITHOUT_AVX512, median_seconds, report, settings, workload
from dyadica.engine import dense, operations
from dyadica.engine.matrix import checked


@cache
def _calls(k):
    X = checked(data.counts())[0]
    W, H, out = (dense.uniform(range(rows), k, (0,), X) for rows in (*X.shape, X.shape[0]))
    G, B = dense.gram(H), operations.product(X, H)
    return {
        "product": lambda: operations.product(X, H, out),
        "sampled": lambda: operations.sampled(X, W, H),
        "ratio": lambda: operations.ratio(X, W, H, out),
        "ratio, leaving one out": lambda: operations.ratio(X, W, H, out, leave_out=(0.1, 0.01)),
        "nnls, one pass": lambda: operations.nnls(G, B, out, passes=1),
        "ridge, two steps": lambda: operations.ridge(
            X, H, out, diagonal=1, weight=(0, 1), target=(1, 1), steps=2
        ),
        "top_n, 2,000 rows": lambda: operations.top_n(W[:2000], H, 20),
    }


def _seconds(k, name, threads):
    dy.set_threads(threads)
    return median_seconds(_calls(k)[name], 3)


@workload("kernels", 20, 64, 100)
def kernels(k):
    """Milliseconds for one call on News; with AVX2 alone, in turn; and the median ratio."""
    with ProcessPoolExecutor(1, get_context("spawn")) as narrow:
        with patch.dict(os.environ, WITHOUT_AVX512 if platform.machine() == "x86_64" else {}):
            narrow.submit(abs, 0).result()
        for name in _calls(k):
            job = k, name, settings.threads
            runs = [(_seconds(*job), narrow.submit(_seconds, *job).result()) for _ in range(7)]
            own, avx2 = (1000 * median(side) for side in zip(*runs, strict=True))
            report(name, f"{own:9.2f} {avx2:9.2f} ms {median(b / a for a, b in runs):6.2f}x")
