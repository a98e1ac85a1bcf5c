"""Whole commands, and single kernels."""

import os
import tempfile
from pathlib import Path

from benchmarks import data
from benchmarks.harness import median_seconds, report, run_command, time_command, workload
from dyadica.engine import dense, operations
from dyadica.engine.matrix import checked


@workload("commands")
def commands():
    """Wall time of the command line, with a warm compile cache and with an empty one."""
    with tempfile.TemporaryDirectory() as folder:
        news, films, model = (
            data.path("newsgroups"),
            data.path("movielens-small"),
            Path(folder, "a.dy"),
        )
        time_command("--help", "--help")
        for name in "nmf", "lda":
            topics = "topics", news, "-k", 20, "--model", name, "-o", model
            time_command(f"topics, {name}", *topics)
            cold = run_command(*topics, env=os.environ | {"NUMBA_CACHE_DIR": f"{folder}/{name}"})
            report("  the first time", f"{cold:9.3f} s")
        time_command(
            "train", "train", films / "ratings.csv", "--titles", films / "movies.csv", "-o", model
        )
        time_command("recommend --user 1", "recommend", model, "--user", 1)


@workload("kernels", 20, 64, 100)
def kernels(k):
    """Milliseconds for one call of each operation on News."""
    X = checked(data.counts())[0]
    W, H, out = (dense.uniform(range(rows), k, (0,), X) for rows in (*X.shape, X.shape[0]))
    G, B = dense.gram(H), operations.product(X, H)
    calls = {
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
    for name, call in calls.items():
        report(name, f"{1000 * median_seconds(call):9.2f} ms")
