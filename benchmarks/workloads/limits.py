"""What the machine can do at most, and the share of that which each operation reaches."""

from timeit import repeat

import numpy as np

from benchmarks.harness import median_seconds, report, workload
from dyadica.engine import dense, operations
from dyadica.engine.cpu.compiler import kernel
from dyadica.engine.cpu.intrinsics import filled, load, store, width_of
from dyadica.engine.matrix import Sparse, aligned
from dyadica.engine.threads import get_threads, parallel_map

ROWS, LENGTH = 40_000, 100
WHERE = {"the last cache": 12 << 20, "main memory": 1 << 30}  # bytes of H


@kernel
def _stream(A, width, first, count, out):
    total, i = filled(0, width), first
    for _ in range(count):
        total, i = total + load(A, i, width), i + 1 if i + 1 < len(A) else 0
    store(out, 0, total, width)


def bandwidth(H):
    """Bytes a second at which all threads read H in order, each from a start of its own."""
    threads, k, count = get_threads(), H.shape[1], (1 << 30) // H[0].nbytes

    def read(thread):
        _stream(H, width_of(k), thread * len(H) // threads, count, aligned((1, k)))

    return (
        threads
        * (1 << 30)
        / min(repeat(lambda: parallel_map(read, range(threads)), number=1, repeat=9))
    )


def arithmetic():
    """Operations a second in BLAS's float32 product, on every thread."""
    A, threads = np.ones((1536, 1536), np.float32), get_threads()
    seconds = min(repeat(lambda: parallel_map(lambda _: A @ A, range(threads)), number=1, repeat=9))
    return threads * 2 * len(A) ** 3 / seconds


def _share(label, call, least_seconds):
    seconds = median_seconds(call, 7)
    report(f"  {label}", f"{1000 * seconds:9.1f} ms {least_seconds / seconds:5.0%} of the limit")


def _sweeps(k, where, peak):
    """Columns are uniform: Zipf columns would come from nearer caches, and beat this limit."""
    columns = WHERE[where] // (4 * k)
    indices = np.sort(np.random.default_rng(0).integers(columns, size=(ROWS, LENGTH))).reshape(-1)
    X = Sparse(np.arange(ROWS + 1) * LENGTH, indices, np.ones(len(indices)), (ROWS, columns))
    W, H, out = (dense.uniform(range(rows), k, (rows,), X) for rows in (*X.shape, ROWS))
    rate = bandwidth(H)
    report(f"H in {where}", f"{rate / 1e9:9.0f} GB/s")
    gathering = X.nnz * (4 * k + 8) / rate  # a row of H, a column and a value for each entry
    _share("product", lambda: operations.product(X, H, out), gathering)
    _share("ratio", lambda: operations.ratio(X, W, H, out), gathering)
    # Its two steps find the row's part of H close at hand, and do 4 k operations an entry.
    terms = {"diagonal": 1, "weight": (0, 1), "target": (1, 1), "steps": 2}
    stepping = 2 * X.nnz * 4 * k / peak
    _share("ridge", lambda: operations.ridge(X, H, out, **terms), gathering + stepping)


@workload("limits", 64, 128)
def limits(k):
    """Each operation against the bandwidth or the arithmetic rate that bounds it."""
    report("arithmetic", f"{(peak := arithmetic()) / 1e9:9.0f} GFLOP/s")
    # Random factors leave top_n nothing to prune.
    W, H = (dense.normal(rows, k, (rows,), aligned((0, 0))) for rows in (4096, 40_000))
    _share("top_n", lambda: operations.top_n(W, H, 20), 2 * W.size * len(H) / peak)
    for where in WHERE:
        _sweeps(k, where, peak)
