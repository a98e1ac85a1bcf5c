"""Recommenders beside implicit, myFM, LIBMF and Surprise."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

import dyadica as dy
from benchmarks import data, peers
from benchmarks.harness import compare, latency, measure, report, settings, workload
from benchmarks.scores import als_recall, best_unseen, recall, rmse
from benchmarks.workloads.factorisations import memory_allowed


def _als(X, k):
    ours = dy.ImplicitALS(k, alpha=50, regularization=60)
    return lambda seed: ours.set_params(random_state=seed).fit(X), peers.ALS(X, k, 50, 60).fit


@workload("als", 64, 128, 256)
def als(k):
    """ImplicitALS on Gowalla: 15 iterations, alpha 50, penalty 60."""
    X = data.gowalla("train")
    ours, theirs = _als(X, k)
    compare(ours, {"implicit": theirs}, partial(als_recall, X, data.gowalla("test"), users=None))
    report("memory allowed", f"{memory_allowed(X, k):.0f} MB")


@workload("top", 64, 128)
def top_for_everyone(k):
    """The top 20 for every Gowalla user; then through Recommender, with ids and reasons."""
    X, test = data.gowalla("train"), data.gowalla("test")
    ours, theirs = (fit(0) for fit in _als(X, k))
    sides = {"implicit": lambda _: theirs.model.recommend(np.arange(X.shape[0]), X, 20)[0]}
    compare(
        lambda _: ours.recommend(X, 20, users=slice(None))[0],
        sides,
        lambda lists: {"recall": recall(lists, test)},
    )
    task = dy.Recommender("als", n_components=k, alpha=50, regularization=60).fit(X)
    compare(lambda _: task.recommend(n=20), label="Recommender")


def _association_rules(X):
    """An item scores by the highest confidence of a rule from one of the user's items."""
    together = (X.T @ X).tocsr()
    together.data[together.data < 2] = 0
    confidence = (sparse.diags(1 / X.getnnz(axis=0).clip(1)) @ together).astype(np.float32).tocsr()
    confidence.eliminate_zeros()

    def scores_of(rows):
        scores = np.zeros((X[rows].shape[0], X.shape[1]), np.float32)
        for out, history in zip(scores, X[rows], strict=True):
            rules = confidence[history.indices]
            np.maximum.at(out, rules.indices, rules.data)
        return scores

    return best_unseen(scores_of, X)


@workload("gowalla")
def gowalla():
    """Recommender("auto") on Gowalla from its training file, and queries from the saved model."""
    X, test = data.gowalla("train"), data.gowalla("test")
    tail = test @ sparse.diags(
        (np.argsort(np.argsort(-X.getnnz(axis=0), kind="stable")) >= 0.2 * X.shape[1]).astype(float)
    )
    tail.eliminate_zeros()

    def scores(lists):
        return f"recall {recall(lists, test):.4f}  on the 80% tail {recall(lists, tail):.4f}"

    for seed in range(settings.seeds):
        task, seconds, memory = measure(
            dy.Recommender(random_state=seed).fit, data.path("gowalla/train.txt.gz")
        )
        lists = (
            task.recommend(n=20, because=False)["item"].cast(pl.Int64).to_numpy().reshape(-1, 20)
        )
        report(
            f"seed {seed}",
            f"{seconds:9.1f} s {memory:7.0f} MB  {scores(lists)}  {task.info()['value'][1]}",
        )
    if settings.peers:
        report("association rules", scores(_association_rules(X)))
    with tempfile.TemporaryDirectory() as folder:
        task.save(Path(folder, "model.dy"))
        loaded, ids = dy.load(Path(folder, "model.dy")), list(map(str, range(0, 29858, 100)))
        latency("one user", loaded.recommend, ids)
        latency("a basket of three", lambda one: loaded.recommend(items=[one, "5", "77"]), ids)
        latency("related", loaded.related, ids)


def _folds():
    rows = data.ml100k()
    return [
        (rows[np.arange(len(rows)) // 20_000 != fold], rows[fold * 20_000 :][:20_000])
        for fold in range(5)
    ]


@workload("ml100k")
def ml100k():
    """RMSE over the five published folds of MovieLens 100K."""
    frames = [
        [pl.DataFrame(rows, ["user", "item", "rating"]) for rows in fold] for fold in _folds()
    ]
    tables = [
        dy.evaluate.predict(train, ["auto", "pmf", "gplsa", "rbm"], test=test)
        for train, test in frames
    ]
    for model, error in (
        pl.concat(tables).group_by("model", maintain_order=True).agg(pl.mean("rmse")).rows()
    ):
        report(model, f"rmse {error:.4f}")


def _rating_splits(name):
    if name == "100k":
        return _folds()
    rows = data.large_ratings({"1m": 1_111_111, "10m": 11_111_111}[name])
    return [(rows[len(rows) // 10 :], rows[: len(rows) // 10])]


@workload("bpmf", "100k", "1m")
def bayesian_pmf(name):
    """BayesianPMF beside myFM (k=10, 200 sweeps): ML-100K, a fold a seed, or planted data."""
    splits = _rating_splits(name)
    shape = tuple(np.vstack(splits[0])[:, :2].max(axis=0) + 1)

    def ours(seed):
        train, test = splits[seed % len(splits)]
        return dy.BayesianPMF(random_state=seed).fit(data.ratings_matrix(train, shape)), test

    def theirs(seed):
        train, test = splits[seed % len(splits)]
        return peers.MyFM(train, shape, 10).fit(seed), test

    def quality(result):
        model, test = result
        found = {"rmse": rmse(model.predict_pairs(*test.T[:2]), test)}
        if hasattr(model, "predict_interval"):
            low, high = model.predict_interval(*test.T[:2])
            found["in 90% interval"] = ((low <= test[:, 2]) & (test[:, 2] <= high)).mean()
        return found

    compare(ours, {"myFM": theirs}, quality)


@workload("pmf", "100k", "1m", "10m")
def pmf(name):
    """PMF with defaults beside LIBMF (k=48, 20 epochs, penalty 0.08) and Surprise's SVD."""
    train, test = _rating_splits(name)[0]
    shape = tuple(np.vstack([train, test])[:, :2].max(axis=0) + 1)
    sides = {"LIBMF": peers.LIBMF(train, shape, 48).fit}
    if name != "10m":
        sides["Surprise"] = peers.Surprise(train).fit
    compare(
        lambda seed: dy.PMF(random_state=seed).fit(data.ratings_matrix(train, shape)),
        sides,
        lambda model: {"rmse": rmse(model.predict_pairs(*test.T[:2]), test)},
    )
