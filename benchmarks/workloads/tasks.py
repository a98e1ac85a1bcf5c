"""The tasks' methods at small and large k, and how soon they hear Ctrl-C."""

import signal
import time
from functools import partial

import numpy as np

import dyadica as dy
from benchmarks import data
from benchmarks.files import SIZES, among_files
from benchmarks.harness import measure, report, workload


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
    with among_files(size):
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
    with among_files("large"):
        for name, call in calls.items():
            report(name, f"{_longest_deafness(call):9.2f} s")
