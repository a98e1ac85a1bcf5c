"""More data: ten times the usual, more than memory holds, and a cluster."""

import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

import dyadica as dy
from benchmarks import data
from benchmarks.harness import measure, report, workload
from dyadica.models.fitting import Solver


def iteration_seconds(fit):
    """The median time of an iteration of the last run that `fit` makes."""
    ends, judge = [], Solver._converged

    def stamped(self, losses):
        ends.append(time.perf_counter())
        return judge(self, losses)

    Solver._converged = stamped
    try:
        fit()
    finally:
        Solver._converged = judge
    return np.median(np.diff(ends)[-3:])


def _growth(label, once, tenfold):
    """Each is a pair of seconds and megabytes."""
    (short, small), (long, large) = once, tenfold
    report(
        label,
        f"{short:.2f} s to {long:.2f} s ({long / short:.1f}x), {small:.0f} MB to {large:.0f} MB "
        f"({large / small:.1f}x)",
    )


READ_FILE = """
import sys, dyadica as dy
from benchmarks.harness import measure
dy.read_corpus(["warm up"]), dy.read_interactions([("warm", "up")])
print(*measure(getattr(dy, sys.argv[1]), sys.argv[2])[1:])
"""


def _read_apart(reader, path):
    """In a process of its own, as Polars keeps memory that an earlier read has freed."""
    command = [sys.executable, "-c", READ_FILE, reader, path]
    return map(float, subprocess.check_output(command, stderr=subprocess.DEVNULL).split())


@workload("tenfold")
def tenfold():
    """Reading, and ten iterations, at ten times News and ten times Gowalla."""
    texts, visits = pl.Series(data.posts()[0]), data.gowalla("train").tocoo()
    with tempfile.TemporaryDirectory() as folder:
        news, places = (
            [Path(folder, f"{name}{times}.{kind}") for times in (1, 10)]
            for name, kind in (("n", "jsonl"), ("g", "csv"))
        )
        for times, corpus, table in zip((1, 10), news, places, strict=True):
            # A word of its own keeps each repeat from counting as a copy.
            pl.concat(texts + f" copy{letter}" for letter in "abcdefghij"[:times]).to_frame(
                "text"
            ).write_ndjson(corpus)
            users = np.concatenate([visits.row + copy * visits.shape[0] for copy in range(times)])
            pl.DataFrame({"user": users, "item": np.tile(visits.col, times)}).write_csv(table)
        _growth("read_corpus", *(_read_apart("read_corpus", path) for path in news))
        _growth("read_interactions", *(_read_apart("read_interactions", path) for path in places))
    for model, X in (
        (dy.NMF(20), data.tf_idf()),
        (dy.LDA(20), data.counts()),
        (dy.ImplicitALS(64), data.gowalla("train")),
    ):
        model.set_params(max_iter=10, tol=0, random_state=0)
        sizes = X, sparse.vstack([X] * 10, format="csr")
        _growth(f"{type(model).__name__} fit", *(measure(model.fit, X)[1:] for X in sizes))
        short, long = (iteration_seconds(lambda X=X, model=model: model.fit(X)) for X in sizes)
        report(
            "  an iteration", f"{1000 * short:.1f} ms to {1000 * long:.1f} ms ({long / short:.1f}x)"
        )


@workload("dask", "plsa", "als")
def two_workers(model):
    """An iteration on 100M non-zeros at k=64: two one-thread workers against two threads."""
    from dyadica.engine.cluster import Workers

    dy.set_threads(2)
    X, call, moved = data.large_counts(100_000_000), Workers.call, []
    estimator = dy.ImplicitALS(64, max_iter=4) if model == "als" else dy.PLSA(64, max_iter=5)
    seconds = [
        iteration_seconds(lambda client=client: estimator.set_params(client=client).fit(X))
        for client in (None, "local")
    ]
    report(
        "threads, workers",
        f"{seconds[0]:.2f} s, {seconds[1]:.2f} s: {seconds[0] / seconds[1]:.0%} of the speed",
    )

    def counting(self, method, each):
        results = call(self, method, each)
        moved.append(
            sum(len(pickle.dumps(part)) for part in (*each, *results))
            * (method == "run" and each[0][1].__name__ == "local_step")
        )
        return results

    Workers.call = counting
    for rows in (10_000, 40_000) if model == "plsa" else ():
        estimator.fit(X[:rows])
        report(f"{rows:,} documents", f"{max(moved) / 2**20:.1f} MB moved an iteration")
        moved.clear()
    Workers.call = call


FIT_FILES = """
import resource, sys
import dyadica as dy
from benchmarks.workloads.scaling import iteration_seconds
task = dy.Topics(20, model="plsa", max_iter=5)
seconds = iteration_seconds(lambda: task.fit(sys.argv[1], memory=sys.argv[2] or None))
task.save(sys.argv[3], data=False)
print(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
"""


@workload("disk")
def larger_than_memory():
    """pLSA on 250M non-zeros (2 GB) from files under --memory 500MB, against all in memory."""
    X, letters = data.large_counts(10_000_000), np.array(list("bcdfghjklmnpqrtvwxyz"))
    words = pl.Series(
        ["".join(letters[[n // 20**p % 20 for p in range(4)]]) for n in range(X.shape[1])]
    )
    with tempfile.TemporaryDirectory() as folder:
        lists = pl.DataFrame({"row": X.tocoo().row, "word": words.gather(X.indices)})
        texts = (
            lists.group_by("row", maintain_order=True)
            .agg(text=pl.col("word").str.join(" "))
            .select("text")
        )
        for copy in range(round(250e6 / X.nnz)):
            texts.select(pl.col("text") + f" {words[copy]}").write_ndjson(
                Path(folder, f"{copy:02}.jsonl")
            )
        results = []
        for memory in "500MB", "":
            model, start = Path(folder, f"{memory}.dy"), time.perf_counter()
            command = [sys.executable, "-c", FIT_FILES, f"{folder}/*.jsonl", memory, model]
            seconds, peak = map(float, subprocess.check_output(command).split())
            report(
                memory or "in memory",
                f"{seconds:.2f} s an iteration, {time.perf_counter() - start:.0f} s in all, peak "
                f"{peak:.0f} MB",
            )
            results.append(dy.load(model).components)
        report(
            "agreement of topics",
            f"{(np.sqrt(results[0]) @ np.sqrt(results[1]).T).max(axis=1).min():.5f}",
        )
