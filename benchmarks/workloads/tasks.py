"""Every task method and every command, from files: tiny, real and large."""

import os
import signal
import tempfile
import time
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import dyadica as dy
from benchmarks import data
from benchmarks.harness import measure, report, run_command, workload

SIZES = "tiny", "real", "large"


def _edges(size):
    if size == "real":
        return pl.read_csv(data.path("graphs/email-eu-core-edges.csv"))
    random, (nodes, edges) = (
        np.random.default_rng(0),
        (30, 100) if size == "tiny" else (200_000, 10**7 // 2),
    )
    source, target = random.integers(nodes, size=(2, edges))
    inside = random.random(edges) < 0.7  # ten groups, by the last digit
    return pl.DataFrame(
        {"source": source, "target": np.where(inside, target - target % 10 + source % 10, target)}
    )


def _pictures(size):
    if size == "real":
        return np.load(data.path("faces/cbcl.npz"))["images"]
    random, rows = np.random.default_rng(0), 40 if size == "tiny" else 25_000
    parts = random.exponential(size=(rows, 12)) @ random.exponential(size=(12, 400))
    return (parts + random.random((rows, 400))).reshape(rows, 20, 20).astype(np.float32)


@contextmanager
def _among_files(size):
    """Work in a folder of documents.jsonl, ratings.csv, edges.csv, pictures.npy and a few more."""
    texts, ratings, edges, pictures = (
        data.texts(size),
        data.ratings(size),
        _edges(size),
        _pictures(size),
    )
    days = np.datetime64("2020-01-01") + np.arange(len(texts)) * 1000 // len(texts)
    documents = pl.DataFrame({"id": range(len(texts)), "text": texts, "date": days})
    ratings = pl.DataFrame(ratings, ["user", "item", "rating"]).cast({"user": int, "item": int})
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        documents.write_ndjson("documents.jsonl")
        documents.head(100).with_columns(pl.col("id") + len(texts)).write_ndjson("more.jsonl")
        pl.DataFrame({"id": range(12), "label": list("abc") * 4}).write_csv("labels.csv")
        ratings.write_csv("ratings.csv")
        ratings.head(1000).write_csv("pairs.csv")
        edges.write_csv("edges.csv")
        np.save("pictures.npy", pictures)
        yield


def _timed(label, function, again=True):
    """The quicker of two calls, unless the first was long or cannot be repeated."""
    result, seconds, memory = measure(function)
    if again and seconds < 3:
        result, seconds, memory = measure(function)
    report(label, f"{seconds:9.3f} s {memory:7.0f} MB")
    return result


def _methods(label, fit, /, **methods):
    """Each method is timed on a model fresh from its file, with whatever that must first build."""
    task = _timed(label, fit)
    _timed("  save", lambda: task.save("model.dy"))
    _timed("  load", lambda: dy.load("model.dy"))
    for name, method in (methods | {"report": lambda own: own.report("page.html")}).items():
        _timed(f"  {name}", lambda method=method: method(dy.load("model.dy")))


@workload("tasks", *SIZES)
def tasks(size):
    """The tasks' methods in Python, at small and large k."""
    with _among_files(size):
        corpus = _timed("read_corpus", lambda: dy.read_corpus("documents.jsonl"))
        ratings = _timed("read_interactions", lambda: dy.read_interactions("ratings.csv"))
        user, item = ratings.users[0], ratings.items[0]
        documents = {
            "apply": lambda task: task.apply("documents.jsonl"),
            "search": lambda task: task.search(like="3"),
            "label": lambda task: task.label("labels.csv"),
            "update": lambda task: task.update("more.jsonl"),
        }
        lists = {
            "recommend, one": lambda task: task.recommend([user]),
            "recommend, all": lambda task: task.recommend(),
            "related": lambda task: task.related(item),
            "predict": lambda task: task.predict(user, ratings.item_ids),
        }
        _timed("Topics, auto", lambda: dy.Topics().fit(corpus))
        _methods("Recommender, auto", lambda: dy.Recommender().fit(ratings), **lists)
        for k in (2, 8) if size == "tiny" else (10, 100):
            topics = {name: getattr(dy.Topics, name) for name in ("words", "coherence", "trends")}
            _methods(f"Topics, k={k}", lambda k=k: dy.Topics(k).fit(corpus), **documents | topics)
            _methods(f"Clusters, k={k}", lambda k=k: dy.Clusters(k).fit(corpus), **documents)
            _methods(
                f"Recommender, als, k={k}",
                lambda k=k: dy.Recommender("als", n_components=k).fit(ratings),
                update=lambda task: task.update("pairs.csv"),
                **lists,
            )
            _methods(f"Communities, k={k}", lambda k=k: dy.Communities(k).fit("edges.csv"))
            _methods(
                f"Parts, k={k}",
                lambda k=k: dy.Parts(k).fit("pictures.npy"),
                apply=lambda task: task.apply("pictures.npy"),
            )


COMMANDS = """
topics documents.jsonl -k 10 -o topics.dy
cluster documents.jsonl -k 10 -o clusters.dy
train ratings.csv --model als -o ratings.dy
parts pictures.npy -k 10 -o parts.dy
communities edges.csv -k 10 -o communities.dy
search topics.dy --like 3
apply topics.dy more.jsonl
label topics.dy labels.csv -o labelled.csv
trends topics.dy
recommend ratings.dy --user 3
recommend ratings.dy --all -o lists.parquet
related ratings.dy 3
predict ratings.dy pairs.csv
update topics.dy more.jsonl -o updated.dy
report topics.dy -o page.html
info topics.dy
"""


@workload("every-command", *SIZES)
def every_command(size):
    """Wall time of each command; on the tiny input, also with an empty compile cache."""
    with _among_files(size):
        for line in COMMANDS.strip().splitlines():
            seconds = min(run_command(*line.split()) for _ in range(1 if size == "large" else 2))
            text = f"{seconds:9.2f} s"
            if size == "tiny":
                empty = {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=Path.cwd())}
                text += (
                    f"{run_command(*line.split(), env=os.environ | empty):9.2f} s the first time"
                )
            report(" ".join(line.split()[:3])[:25], text)


def _longest_deafness(function):
    """The longest time for which a signal such as Ctrl-C waited, at any point of a call."""
    heard = [time.perf_counter()]
    signal.signal(signal.SIGALRM, lambda *_: heard.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    try:
        function()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return np.diff([*heard, time.perf_counter()]).max()


@workload("ctrl-c")
def ctrl_c():
    """The longest wait for Ctrl-C: estimators on 100M non-zeros, and tasks on large files."""
    X, few = data.large_counts(100_000_000), {"max_iter": 3}
    estimators = [make(64, **few) for make in (dy.NMF, dy.LDA, dy.ImplicitALS, dy.PMF, dy.KMeans)]
    calls = {type(model).__name__: partial(model.fit, X) for model in estimators}
    calls |= {
        "Topics": lambda: dy.Topics(20).fit("documents.jsonl"),
        "Clusters": lambda: dy.Clusters(20).fit("documents.jsonl"),
        "Recommender": lambda: dy.Recommender().fit("ratings.csv"),
        "Communities": lambda: dy.Communities(10).fit("edges.csv"),
        "Parts": lambda: dy.Parts(10, model="convex").fit("pictures.npy"),
    }
    with _among_files("large"):
        for name, call in calls.items():
            report(name, f"{_longest_deafness(call):9.2f} s")
