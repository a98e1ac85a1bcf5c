"""Recommenders beside implicit, myFM, LIBMF and Surprise."""

import contextlib
import io
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse
from threadpoolctl import threadpool_limits

import dyadica as dy
from benchmarks import data
from benchmarks.harness import compare, latency, measure, report, settings, workload
from benchmarks.workloads.factorisations import memory_allowed


def recall(lists, test):
    """Over the users who have test items."""
    hits = np.asarray(
        test[np.arange(len(lists))[:, None], lists.clip(0)].multiply(lists >= 0).sum(axis=1)
    ).ravel()
    wanted = test.getnnz(axis=1)
    return np.mean(hits[wanted > 0] / wanted[wanted > 0])


def best_unseen(scores_of, train):
    """Plain NumPy: each user's top 20."""
    lists = []
    for first in range(0, train.shape[0], 1000):
        rows = slice(first, first + 1000)
        scores = scores_of(rows)
        scores[train[rows].nonzero()] = -np.inf
        lists.append(np.argpartition(scores, -20, axis=1)[:, -20:].copy())
    return np.concatenate(lists)


def _als(X, k):
    from implicit.als import AlternatingLeastSquares

    def theirs(seed):
        with threadpool_limits(1, "blas"):  # as implicit advises
            model = AlternatingLeastSquares(
                k, 60, 50, iterations=15, num_threads=settings.threads, random_state=seed
            )
            model.fit(X, show_progress=False)
        return model

    return lambda seed: dy.ImplicitALS(k, alpha=50, regularization=60, random_state=seed).fit(
        X
    ), theirs


@workload("als", 64, 128, 256)
def als(k):
    """ImplicitALS on Gowalla: 15 iterations, alpha 50, penalty 60."""
    X = data.gowalla("train")
    ours, theirs = _als(X, k)

    def quality(model):
        W, H = (
            (model.row_factors_, model.components_)
            if hasattr(model, "components_")
            else (model.user_factors, model.item_factors.T)
        )
        return {"recall": recall(best_unseen(lambda rows: W[rows] @ H, X), data.gowalla("test"))}

    compare(ours, {"implicit": theirs}, quality)
    report("memory allowed", f"{memory_allowed(X, k):.0f} MB")


@workload("top", 64, 128)
def top_for_everyone(k):
    """The top 20 for every Gowalla user; then through Recommender, with ids and reasons."""
    X, test = data.gowalla("train"), data.gowalla("test")
    ours, theirs = (fit(0) for fit in _als(X, k))
    peers = {"implicit": lambda _: theirs.recommend(np.arange(X.shape[0]), X, 20)[0]}
    compare(
        lambda _: ours.recommend(X, 20, users=slice(None))[0],
        peers,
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


def _rmse(predicted, test):
    return np.sqrt(np.mean((np.clip(predicted, 1, 5) - test[:, 2]) ** 2))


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


def _fit_ours(model, train, shape):
    return model.fit(
        sparse.coo_array((train[:, 2].astype(np.float32), (train[:, 0], train[:, 1])), shape)
    )


@workload("bpmf", "100k", "1m")
def bayesian_pmf(name):
    """BayesianPMF beside myFM (k=10, 200 sweeps): ML-100K, a fold a seed, or planted data."""
    import myfm

    splits = _rating_splits(name)
    shape = tuple(np.vstack(splits[0])[:, :2].max(axis=0) + 1)

    def one_hot(rows):
        columns = (rows[:, :2] + [0, shape[0]]).reshape(-1)
        return sparse.csr_matrix(
            (np.ones(len(columns)), columns, np.arange(0, len(columns) + 1, 2)),
            (len(rows), sum(shape)),
        )

    def ours(seed):
        train, test = splits[seed % len(splits)]
        model = _fit_ours(dy.BayesianPMF(random_state=seed), train, shape)

        def score():
            low, high = model.predict_interval(*test.T[:2])
            inside = (low <= test[:, 2]) & (test[:, 2] <= high)
            return {
                "rmse": _rmse(model.predict_pairs(*test.T[:2]), test),
                "in 90% interval": inside.mean(),
            }

        return score

    def theirs(seed):
        train, test = splits[seed % len(splits)]
        with contextlib.redirect_stderr(io.StringIO()):
            model = myfm.MyFMRegressor(10, random_seed=seed).fit(
                one_hot(train), train[:, 2], n_iter=200, group_shapes=list(shape)
            )
        return lambda: {"rmse": _rmse(model.predict(one_hot(test)), test)}

    compare(ours, {"myFM": theirs}, lambda score: score(), slow=["myFM"] * (name != "100k"))


@workload("pmf", "100k", "1m", "10m")
def pmf(name):
    """PMF with defaults beside LIBMF (k=48, 20 epochs, penalty 0.08) and Surprise's SVD."""
    with contextlib.redirect_stdout(io.StringIO()):
        from libmf import mf

    train, test = _rating_splits(name)[0]
    shape = tuple(np.vstack([train, test])[:, :2].max(axis=0) + 1)

    def ours(seed):
        model = _fit_ours(dy.PMF(random_state=seed), train, shape)
        return lambda: model.predict_pairs(*test.T[:2])

    def libmf(_):
        model = mf.MF(
            k=48,
            nr_threads=settings.threads,
            quiet=True,
            lambda_p1=0,
            lambda_q1=0,
            lambda_p2=0.08,
            lambda_q2=0.08,
        )
        model.fit(train)
        P, Q = (
            np.pad(factors, ((0, size - len(factors)), (0, 0)), constant_values=np.nan)
            for factors, size in zip((model.p_factors(), model.q_factors()), shape, strict=True)
        )
        return lambda: np.nan_to_num(
            np.einsum("ij,ij->i", P[test[:, 0]], Q[test[:, 1]]), nan=train[:, 2].mean()
        )

    peers = {"LIBMF": libmf}
    if name != "10m":
        import pandas as pd
        import surprise

        ready = surprise.Dataset.load_from_df(
            pd.DataFrame(train), surprise.Reader()
        ).build_full_trainset()

        def svd(seed):
            model = surprise.SVD(random_state=seed).fit(ready)
            return lambda: [model.predict(user, item).est for user, item, _ in test.tolist()]

        peers["Surprise"] = svd
    compare(
        ours,
        peers,
        lambda predict: {"rmse": _rmse(predict(), test)},
        slow=["Surprise"] + ["LIBMF"] * (name == "10m"),
    )
