"""Peers that lack scikit-learn's interface, behind dyadica's names.

A constructor imports the peer and puts the data in the peer's own form, which is not timed.
`fit` takes the seed.
"""

import contextlib
import io
from pkgutil import resolve_name

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.harness import settings


class Tomotopy:
    """500 sweeps."""

    def __init__(self, X, k):
        from tomotopy import LDAModel

        self.X, self.k, self.make = X, k, LDAModel
        self.documents = [list(map(str, np.repeat(row.indices, row.data.astype(int)))) for row in X]

    def fit(self, seed):
        self.model = model = self.make(k=self.k, seed=seed + 1)
        for words in filter(None, self.documents):
            model.add_doc(words)
        model.train(500, workers=settings.threads)
        self.components_ = np.full((self.k, self.X.shape[1]), model.eta)
        self.components_[:, list(map(int, model.used_vocabs))] = [
            model.get_topic_word_dist(topic, normalize=False) for topic in range(self.k)
        ]
        return self

    def transform(self, _):
        documents = [self.model.make_doc(words) for words in self.documents if words]
        return self.model.infer(documents, workers=settings.threads)[0]

    def main_topics(self):
        main = np.zeros(self.X.shape[0], int)
        main[self.X.getnnz(axis=1) > 0] = [np.argmax(d.get_topic_dist()) for d in self.model.docs]
        return main


class ALS:
    """implicit, with BLAS on one thread as it advises."""

    def __init__(self, X, k, alpha, penalty):
        from implicit.als import AlternatingLeastSquares

        self.X, self.settings, self.make = X, (k, penalty, alpha), AlternatingLeastSquares

    def fit(self, seed):
        with threadpool_limits(1, "blas"):
            self.model = self.make(
                *self.settings, iterations=15, num_threads=settings.threads, random_state=seed
            )
            self.model.fit(self.X, show_progress=False)
        self.row_factors_, self.components_ = self.model.user_factors, self.model.item_factors.T
        return self

    def transform(self, X):
        with threadpool_limits(1, "blas"):
            return self.model.recalculate_user(np.arange(X.shape[0]), X)

    def recommend_to_all(self, n):
        with threadpool_limits(1, "blas"):
            return self.model.recommend(np.arange(self.X.shape[0]), self.X, n)


class LIBMF:
    """20 epochs with a penalty of 0.08. Its defaults are quicker, and far less accurate."""

    def __init__(self, train, shape, k):
        with contextlib.redirect_stdout(io.StringIO()):
            from libmf import mf

        self.train, self.shape, self.k, self.make = train, shape, k, mf.MF

    def fit(self, _):
        penalties = {"lambda_p1": 0, "lambda_q1": 0, "lambda_p2": 0.08, "lambda_q2": 0.08}
        model = self.make(k=self.k, nr_threads=settings.threads, quiet=True, **penalties)
        model.fit(self.train)
        self.P, self.Q = (
            np.pad(factors, ((0, size - len(factors)), (0, 0)), constant_values=np.nan)
            for factors, size in zip(
                (model.p_factors(), model.q_factors()), self.shape, strict=True
            )
        )
        return self

    def predict_pairs(self, rows, columns):
        ratings = np.einsum("ij,ij->i", self.P[rows], self.Q[columns])
        return np.nan_to_num(ratings, nan=self.train[:, 2].mean())


class MyFM:
    """200 sweeps."""

    def __init__(self, train, shape, k):
        from myfm import MyFMRegressor

        self.train, self.shape, self.k, self.make = train, shape, k, MyFMRegressor

    def _one_hot(self, rows, columns):
        at = np.column_stack([rows, columns + self.shape[0]]).astype(int).reshape(-1)
        starts = np.arange(0, len(at) + 1, 2)
        return sparse.csr_matrix((np.ones(len(at)), at, starts), (len(rows), sum(self.shape)))

    def fit(self, seed):
        with contextlib.redirect_stderr(io.StringIO()):
            self.model = self.make(self.k, random_seed=seed).fit(
                self._one_hot(*self.train.T[:2]),
                self.train[:, 2],
                n_iter=200,
                group_shapes=list(self.shape),
            )
        return self

    def predict_pairs(self, rows, columns):
        return self.model.predict(self._one_hot(rows, columns))


class Surprise:
    """Its SVD, with defaults."""

    def __init__(self, train):
        import pandas as pd
        import surprise

        self.make = surprise.SVD
        rows = surprise.Dataset.load_from_df(pd.DataFrame(train), surprise.Reader())
        self.train = rows.build_full_trainset()

    def fit(self, seed):
        self.model = self.make(random_state=seed).fit(self.train)
        return self

    def predict_pairs(self, rows, columns):
        pairs = zip(rows.tolist(), columns.tolist(), strict=True)
        return [self.model.predict(*pair).est for pair in pairs]


def lenskit_lists(scorer, trial, **config):
    """From one of LensKit's scorers in its standard pipeline, for a `next_purchases.Trial`."""
    import pandas as pd
    from lenskit import recommend, topn_pipeline
    from lenskit.data import ItemList, RecQuery, from_interactions_df
    from lenskit.training import TrainingOptions

    pairs = trial.train.select(user_id="user", item_id="item").unique(maintain_order=True)
    dataset = from_interactions_df(pd.DataFrame(pairs.to_dict(as_series=False)))
    pipeline = topn_pipeline(resolve_name(f"lenskit.{scorer}")(**config))
    pipeline.train(dataset, TrainingOptions(rng=0))
    items = dataset.items
    candidates = ItemList.from_vocabulary(items) if trial.repeat else None
    histories = trial.history.filter(trial.history["item"].is_in(trial.known_items))
    histories = dict(histories.select("user", "item").unique().group_by("user").all().rows())
    lists = {}
    for user in trial.wanted:
        history = ItemList(item_ids=histories[user], vocabulary=items)
        query = RecQuery(user_id=user, history_items=history)
        lists[user] = recommend(pipeline, query, trial.n, candidates).ids().tolist()
    return lists
