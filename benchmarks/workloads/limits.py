"""What the machine can do at most, and the share of that which each operation reaches."""

import numpy as np

from benchmarks import data
from benchmarks.harness import median_seconds, report, workload
from dyadica.engine import dense, operations
from dyadica.engine.cpu.compiler import kernel
from dyadica.engine.cpu.lanes import filled, load, store, width_of
from dyadica.engine.matrix import Sparse, aligned, checked
from dyadica.engine.threads import get_threads, parallel_map


@kernel
def _stream(A, width, times, out):
    total = filled(0, width)
    for _ in range(times):
        for i in range(len(A)):
            total = total + load(A, i, width)
    store(out, 0, total, width)


def bandwidth(size):
    """Bytes a second at which all threads read one array of this size, in order."""
    A, threads = aligned((size // 512, 128)), get_threads()
    A[...], times = 1, max(1, (1 << 29) // size)

    def read(thread):  # each from its own start, so that none rides in another's wake
        for part in np.roll(np.arange(threads), thread):
            own = A[part * len(A) // threads : (part + 1) * len(A) // threads]
            _stream(own, width_of(128), 1, aligned((1, 128)))

    def run():
        parallel_map(lambda thread: [read(thread) for _ in range(times)], range(threads))

    return threads * times * A.nbytes / median_seconds(run, 5)


def arithmetic():
    """Operations a second in BLAS's float32 product, on every thread."""
    A, threads = np.ones((1536, 1536), np.float32), get_threads()
    seconds = median_seconds(lambda: parallel_map(lambda _: A @ A, range(threads)), 5)
    return threads * 2 * len(A) ** 3 / seconds


@workload("limits", 64, 128)
def limits(k):
    """Each operation on News and on 10M non-zeros, against the rate that bounds it."""
    peak = arithmetic()
    report("arithmetic", f"{peak / 1e9:9.0f} GFLOP/s")
    report("main memory", f"{bandwidth(1 << 30) / 1e9:9.0f} GB/s")
    for name, X in ("News", data.counts()), ("10M", data.large_counts(10_000_000)):
        X: Sparse = checked(X)[0]
        W, H, out = (dense.normal(rows, k, (rows,), X) for rows in (*X.shape, X.shape[0]))
        positive, rate = (
            (np.abs(A, out=dense.empty(A.shape, A)) for A in (W, H)),
            bandwidth(H.nbytes),
        )
        report(f"{name}: reading H", f"{rate / 1e9:9.0f} GB/s for {H.nbytes / 2**20:.0f} MB")
        terms = {"diagonal": 1, "weight": (0, 1), "target": (1, 1), "steps": 2}
        # Each entry needs one row of H, its column and its value: once, or once in each pass.
        calls = {
            "product": (1, operations.product, X, H, out),
            "ratio": (1, operations.ratio, X, *positive, out),
            "ridge, three passes": (3, lambda *parts: operations.ridge(*parts, **terms), X, H, W),
        }
        for label, (passes, function, *parts) in calls.items():
            seconds = median_seconds(lambda f=function, parts=parts: f(*parts))
            moved = passes * X.nnz * (4 * k + 8) / seconds
            report(
                f"  {label}",
                f"{1000 * seconds:9.2f} ms {moved / 1e9:5.0f} GB/s {moved / rate:5.0%}",
            )
        rows = dense.normal(4096, k, (1,), X)  # random factors, which leave nothing to prune
        seconds = median_seconds(lambda rows=rows, H=H: operations.top_n(rows, H, 20), 5)
        speed = 2 * rows.size * len(H) / seconds
        report(
            "  top_n", f"{1000 * seconds:9.2f} ms {speed / 1e9:5.0f} GFLOP/s {speed / peak:5.0%}"
        )
