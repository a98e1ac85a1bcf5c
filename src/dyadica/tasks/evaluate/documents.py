"""Evaluating the models of documents."""

from itertools import combinations, product
from typing import Any

import numpy as np
import polars as pl

from dyadica.io.documents.corpus import Corpus
from dyadica.io.tabular.columns import choose_with
from dyadica.messages import DyadicaError, check_integer, counted, note
from dyadica.models.topics import topic_quality
from dyadica.models.topics.held_out import completion_score, split_tokens
from dyadica.tasks.base import as_list
from dyadica.tasks.clusters import Clusters
from dyadica.tasks.documents import as_corpus
from dyadica.tasks.search import METHODS, Method
from dyadica.tasks.topics import Topics

HELD_OUT_SHARE, MOST_HELD_OUT = 0.1, 2000


def subset(corpus: Corpus, rows: np.ndarray) -> Corpus:
    return Corpus(corpus.documents[rows], corpus.vocabulary, corpus.matrix[rows])


def against_labels(corpus: Corpus, groups: pl.Series) -> dict[str, float | None]:
    """NMI and ARI over the documents that have both a label and a group."""
    pairs = corpus.documents.select(
        pl.selectors.matches("^label$"), groups.alias("group")
    ).drop_nulls()
    if "label" not in pairs or pairs.is_empty():
        return {"nmi": None, "ari": None}
    from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

    labels = pairs["label"].rank("dense").to_numpy(), pairs["group"].to_numpy()
    return {"nmi": normalized_mutual_info_score(*labels), "ari": adjusted_rand_score(*labels)}


def topics(
    source: Any,
    models: Any = "lda",
    k: Any = "auto",
    *,
    seeds: int = 3,
    random_state: int = 0,
    **options: Any,
) -> pl.DataFrame:
    """Compare topic models, and values of k, over several seeds.

    A tenth of the distinct documents, at most 2,000, is held out. Columns:

    perplexity : of half of each held-out document's tokens, given the other half. Not for LSA.
    npmi, topic_npmi : the coherence of the top ten words: the mean, and the first seed's by topic.
    diversity : the share of those words that are distinct.
    stability : the mean cosine between matched topics of different seeds.
    nmi : of each document's main topic against the label column, if there is one.
    """
    from dyadica.text.repeats import distinct_rows

    check_integer("seeds", seeds)
    for model in as_list(models):
        Topics(model=model, random_state=random_state)
    corpus = as_corpus(source, options)
    rows = np.random.default_rng(random_state).permutation(distinct_rows(corpus.matrix))
    held = min(MOST_HELD_OUT, max(int(len(rows) > 2), round(HELD_OUT_SHARE * len(rows))))
    train, halves = (
        subset(corpus, np.sort(rows[held:])),
        split_tokens(corpus.matrix[rows[:held]], 0.5, random_state),
    )
    note(
        f"Fitting to {counted(len(train), 'document')}, with {held:,} held out, from "
        f"{counted(seeds, 'seed')}."
    )
    results = []
    for model, count in product(as_list(models), as_list(k)):
        fits = [Topics(count, model=model, random_state=random_state).fit(train)]
        count = count if model == "poisson" else fits[0].k
        fits += [
            Topics(count, model=model, random_state=random_state + more).fit(train)
            for more in range(1, seeds)
        ]
        words = [fit._top_words(10) for fit in fits]
        coherences = [topic_quality.coherence(corpus.matrix, own) for own in words]
        scores = {
            "perplexity": [
                np.exp(-completion_score(*halves, fit.components.T))
                for fit in fits
                if model != "lsa" and halves[1].nnz
            ],
            "npmi": [own.mean() for own in coherences],
            "diversity": [topic_quality.diversity(own) for own in words],
            "stability": [
                topic_quality.agreement(a.components.T, b.components.T)
                for a, b in combinations(fits, 2)
            ],
            "nmi": [
                nmi
                for fit in fits
                if (nmi := against_labels(train, fit.mixtures()["topic"])["nmi"]) is not None
            ],
        }
        means = {
            name: float(np.mean(values)) if values else None for name, values in scores.items()
        }
        results.append(
            {"model": model, "k": fits[0].k, **means, "topic_npmi": coherences[0].tolist()}
        )
    return pl.DataFrame(
        results, schema_overrides=dict.fromkeys(("perplexity", "stability", "nmi"), pl.Float64)
    )


def _label_numbers(corpus: Corpus) -> np.ndarray:
    """Each document's label as a number from 0, or -1."""
    if "label" not in corpus.documents or corpus.documents["label"].drop_nulls().n_unique() < 2:
        raise DyadicaError(
            f"This needs a column with at least two labels. Choose it with {choose_with('label')}."
        )
    return corpus.documents["label"].rank("dense").fill_null(0).to_numpy().astype(np.int64) - 1


def search(
    source: Any,
    by: Any = METHODS,
    n: Any = (10, 100),
    *,
    model: str = "lda",
    k: Any = "auto",
    similarity: Any = "cosine",
    weighting: str = "tfidf",
    sigma: float | None = None,
    queries: int = 2000,
    random_state: int = 0,
    **options: Any,
) -> pl.DataFrame:
    """Compare ways to search, with random documents as queries. A hit has the query's label.

    `model` and `k` are those of the topic model. There is a row for each of `by`, `similarity` and
    `n`, and one for "chance". Columns:

    precision : the share of hits among the first n, or among all others if they are fewer.
    map : the mean average precision at n, out of the hits that n places could hold.
    """
    check_integer("queries", queries)
    for depth in (depths := as_list(n)):
        check_integer("n", depth)
    methods = [
        Method.checked(
            name,
            kind,
            weighting if name == "words" else "tfidf",
            sigma if name == "affinity" else None,
        )
        for name in as_list(by)
        for kind in as_list(similarity)
    ]
    task = Topics(
        k if any(m.by not in ("blend", "words") for m in methods) else 1,
        model=model,
        random_state=random_state,
    )
    corpus = as_corpus(source, options)
    labels = _label_numbers(corpus)
    others = np.bincount(labels + 1)[labels + 1] - 1
    rows = np.flatnonzero((labels >= 0) & (others > 0) & (corpus.matrix.row_lengths > 0))
    if not len(rows):
        raise DyadicaError("No two documents share a label, so no search could find a hit.")
    rows = np.random.default_rng(random_state).permutation(rows)[:queries]
    note(f"Searching by {counted(len(rows), 'document')}, each left out of its own results.")
    task.fit(corpus)
    results = []
    for method in methods:
        found = task._rank(method, rows, max(depths))[0]
        for depth in depths:
            hits = ((labels[found] == labels[rows, None]) & (found >= 0))[
                :, : min(depth, len(labels) - 1)
            ]
            precisions = hits.cumsum(axis=1) / np.arange(1, hits.shape[1] + 1)
            average = (precisions * hits).sum(axis=1) / np.minimum(others[rows], depth)
            results.append((method.by, method.similarity, depth, hits.mean(), average.mean()))
    chance = [("chance", None, None, others[rows].mean() / (len(labels) - 1), None)]
    return pl.DataFrame(
        [*results, *chance], ["by", "similarity", "n", "precision", "map"], orient="row"
    )


def confidence_auc(labels: np.ndarray, assignments: pl.DataFrame) -> float | None:
    """How often a document with its cluster's commonest label is surer than one without it."""
    from sklearn.metrics import roc_auc_score

    table = (
        assignments.with_columns(label=labels).filter(pl.col("label") >= 0).drop_nulls("cluster")
    )
    right = table.select(
        pl.col("label") == pl.col("label").mode().min().over("cluster")
    ).to_series()
    return float(roc_auc_score(right, table["confidence"])) if right.n_unique() == 2 else None


def cluster(
    source: Any,
    models: Any = "gmm",
    k: Any = None,
    *,
    seeds: int = 3,
    random_state: int = 0,
    **options: Any,
) -> pl.DataFrame:
    """Compare cluster models, and values of k, against a label column, over several seeds.

    By default k is the number of labels. Columns, each a mean over the seeds:

    nmi, ari : normalised mutual information and the adjusted Rand index. Chance gives about 0.
    auc : how well confidence tells documents with their cluster's commonest label from the rest.
    """
    check_integer("seeds", seeds)
    for model in as_list(models):
        Clusters(model=model, random_state=random_state)
    corpus = as_corpus(source, options)
    labels, results = _label_numbers(corpus), []
    for model, count in product(
        as_list(models), as_list(int(labels.max()) + 1 if k is None else k)
    ):
        runs = []
        for seed in range(random_state, random_state + seeds):
            task = Clusters(count, model=model, random_state=seed).fit(corpus)
            count, table = task.k, task.assignments()
            runs.append(
                against_labels(corpus, table["cluster"]) | {"auc": confidence_auc(labels, table)}
            )
        means = pl.DataFrame(runs, dict.fromkeys(runs[0], pl.Float64)).mean()
        results.append(
            means.select(pl.lit(model).alias("model"), pl.lit(count, pl.Int64).alias("k"), pl.all())
        )
    return pl.concat(results)
