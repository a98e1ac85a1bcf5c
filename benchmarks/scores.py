"""Quality, scored for every side by the same code, which uses nothing of dyadica's."""

import numpy as np
from scipy import sparse


def half_squared_error(X, W, H):
    W, H = W.astype(float), H.astype(float)
    energy = np.square(X.data if sparse.issparse(X) else X, dtype=float).sum()
    return (energy + np.vdot(W.T @ W, H @ H.T)) / 2 - np.vdot(X @ H.T, W)


def kl_divergence(X, W, H):
    X, W, H = X.tocoo(), W.astype(float), H.astype(float)
    fitted = sum(w[X.row] * h[X.col] for w, h in zip(W.T, H, strict=True)) + 1e-30
    return (X.data * (np.log(X.data / fitted) - 1)).sum() + W.sum(axis=0) @ H.sum(axis=1)


def completion_split(X):
    """The training rows, and the two halves of 2,000 other documents, or of a fifth."""
    random, held = np.random.default_rng(0), min(2000, X.shape[0] // 5)
    order = random.permutation(X.shape[0])
    seen, whole = X[order[:held]], X[order[:held]]
    seen.data = random.binomial(seen.data.astype(int), 0.5).astype(np.float32)
    return np.sort(order[held:]), seen.tocoo(), (whole - seen).tocoo()


def perplexity(seen, unseen, topics):
    P = np.ascontiguousarray((topics / topics.sum(axis=1, keepdims=True, dtype=float)).T)
    W, known = np.ones((seen.shape[0], len(topics))), P[seen.col]
    for _ in range(50):
        ratios = seen.data / np.einsum("ij,ij->i", W[seen.row], known)
        W = W * (sparse.csr_array((ratios, (seen.row, seen.col)), seen.shape) @ P) + 0.1
    W /= W.sum(axis=1, keepdims=True)
    chances = np.einsum("ij,ij->i", W[unseen.row], P[unseen.col])
    return np.exp(-np.average(np.log(chances), weights=unseen.data))


def normalised_cut(graph, labels):
    """The mean share of a cluster's edge weight that leaves it."""
    graph = graph.tocoo()
    own, size = labels[graph.row], labels.max() + 1
    leaving = np.bincount(own, graph.data * (own != labels[graph.col]), size)
    return np.mean(leaving / np.bincount(own, graph.data, size).clip(1e-30))


def held_out_entries(X):
    """Four fifths of the entries and the rest, as ones."""
    X = X.tocoo()
    hidden = np.random.default_rng(0).random(X.nnz) < 0.2
    return [
        sparse.csr_matrix((np.ones(own.sum(), np.float32), (X.row[own], X.col[own])), X.shape)
        for own in (~hidden, hidden)
    ]


def recall(lists, test):
    """Over the users who have test items."""
    found = test[np.arange(len(lists))[:, None], lists.clip(0)].multiply(lists >= 0)
    hits, wanted = np.asarray(found.sum(axis=1)).ravel(), test.getnnz(axis=1)
    return np.mean(hits[wanted > 0] / wanted[wanted > 0])


def best_unseen(scores_of, train):
    """Plain NumPy: each user's top 20, or top fifth of the items."""
    lists, n = [], min(20, train.shape[1] // 5)
    for first in range(0, train.shape[0], 1000):
        rows = slice(first, min(first + 1000, train.shape[0]))
        scores = scores_of(rows)
        scores[train[rows].nonzero()] = -np.inf
        lists.append(np.argpartition(scores, -n, axis=1)[:, -n:].copy())
    return np.concatenate(lists)


def als_recall(train, test, model, users=10_000):
    W, H = model.row_factors_, model.components_
    return {"recall": recall(best_unseen(lambda rows: W[rows] @ H, train[:users]), test[:users])}


def rmse(predicted, test):
    truth = test[:, 2]
    return np.sqrt(np.mean((np.clip(predicted, truth.min(), truth.max()) - truth) ** 2))


def inertia(X, centres):
    centres = np.ascontiguousarray(centres.T, float)
    energy = np.square(X.data if sparse.issparse(X) else X, dtype=float).sum()
    return energy + ((centres**2).sum(axis=0) - 2 * (X @ centres)).min(axis=1).sum()


def list_quality(lists, wanted, n, findable=None):
    """Mean NDCG and recall. `lists` and `wanted` give each user's items.

    With `findable`, any other item is a miss, even if it is listed.
    """
    gains, ndcgs, recalls = 1 / np.log2(np.arange(n) + 2), [], []
    for user, items in wanted.items():
        hits = items if findable is None else items & findable
        places = [place for place, item in enumerate(lists.get(user, [])[:n]) if item in hits]
        ndcgs.append(gains[places].sum() / gains[: len(items)].sum())
        recalls.append(len(places) / len(items))
    return {"ndcg": np.mean(ndcgs), "recall": np.mean(recalls)}
