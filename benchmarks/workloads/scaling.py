"""More data: ten times the usual, and more than memory holds."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

import dyadica as dy
from benchmarks import data
from benchmarks.harness import iteration_seconds, measure, report, settings, workload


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
    runs = (
        subprocess.check_output(command, stderr=subprocess.DEVNULL) for _ in range(settings.seeds)
    )
    return np.median([list(map(float, run.split())) for run in runs], axis=0)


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


FIT_FILES = """
import re, sys, time
import dyadica as dy
from benchmarks.harness import iteration_seconds
kind, source, memory, model = sys.argv[1:]
task = (
    dy.Topics(20, model="plsa", max_iter=5) if kind == "topics"
    else dy.Recommender("als", n_components=32, max_iter=4, regularization=100)
)
start = time.perf_counter()
seconds = iteration_seconds(lambda: task.fit(source, memory=memory or None), ("pLSA", "ALS"))
task.save(model, data=bool(memory))
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
print(seconds, time.perf_counter() - start, peak)
"""
LIMIT, ENTRIES = "512MB", 270_000_000  # at eight bytes each, over four times the limit


def _fit_apart(kind, source, memory, model):
    command = [sys.executable, "-c", FIT_FILES, kind, source, memory, model]
    seconds, whole, peak = map(float, subprocess.check_output(command).split())
    text = f"{seconds:.2f} s an iteration, {whole:.0f} s in all, peak {peak:.0f} MB"
    report(f"--memory {memory}" if memory else "in memory", text)
    return dy.load(model)


@workload("disk-topics")
def topics_from_disk():
    """pLSA at k=20 from files whose matrix is four times --memory, against all in memory."""
    X = data.large_counts(10_000_000)
    texts = data.words_of(X.sign()).to_frame("text")
    with tempfile.TemporaryDirectory() as folder:
        for copy in range(-(-ENTRIES // X.nnz)):  # a word of its own keeps each from being a copy
            own = texts.select(pl.col("text") + f" copy{chr(97 + copy)}")
            own.write_ndjson(Path(folder, f"{copy:02}.jsonl"))
        found, expected = (
            _fit_apart("topics", f"{folder}/*.jsonl", memory, f"{folder}/{memory}.dy").components
            for memory in (LIMIT, "")
        )
        agreement = (np.sqrt(found) @ np.sqrt(expected).T).max(axis=1).min()
        report("the topics agree to", f"{agreement:.5f}")


@workload("disk-train")
def train_from_disk():
    """ALS at k=32 from a shuffled log of four times --memory, against its matrix in memory."""
    X = data.large_counts(10_000_000).tocoo()
    rows = pl.DataFrame({"user": X.row, "item": X.col}).sample(fraction=1, shuffle=True, seed=0)
    with tempfile.TemporaryDirectory() as folder:
        for copy in range(copies := -(-ENTRIES // X.nnz)):
            own = rows.with_columns(pl.col("user") * copies + copy)
            own.write_csv(Path(folder, f"{copy:02}.csv"))
        task = _fit_apart("train", f"{folder}/*.csv", LIMIT, f"{folder}/model.dy")
        model, X = (
            dy.ImplicitALS(32, max_iter=4, regularization=100, random_state=0),
            task.interactions.matrix,
        )
        report("in memory", f"{iteration_seconds(lambda: model.fit(X)):.2f} s an iteration")
        losses = task.state.ranker.learned["losses"][-1], model.loss_history_[-1]
        report("the losses differ by", f"{abs(losses[0] / losses[1] - 1):.1e} of themselves")
