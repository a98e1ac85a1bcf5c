"""Evaluating the models of documents."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from itertools import combinations, product
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import Ranked
from dyadica.evaluation.labels import (
    against_labels,
    confidence_auc,
    label_numbers,
    precision_and_map,
)
from dyadica.io.documents.corpus import Corpus
from dyadica.io.documents.vectors import Matched, read_vectors
from dyadica.messages import InputError, check_integer, say, silenced
from dyadica.models.topics import topic_quality
from dyadica.models.topics.held_out import completion_score, split_tokens
from dyadica.retrieval.collection import Collection
from dyadica.retrieval.comparison import METHODS, Comparison
from dyadica.tasks.documents.clusters import Clusters
from dyadica.tasks.documents.meaning.model import NAME
from dyadica.tasks.documents.passages import searching
from dyadica.tasks.documents.passages.runs import Runs
from dyadica.tasks.documents.reading import Reading, distinct_documents, read_to_fit
from dyadica.tasks.documents.store import DocumentStore
from dyadica.tasks.documents.topics import Topics
from dyadica.tasks.frames import as_list

Fitted = TypeVar("Fitted", Topics, Clusters)
HELD_OUT_SHARE, MOST_HELD_OUT = 0.1, 2000


def _whole(read: Reading) -> Corpus:
    """Labels belong to documents, and passages are held out with theirs."""
    if read.passage_words is None:
        return read.corpus
    return DocumentStore.of(read.corpus).as_documents(read.corpus.vocabulary)


class _Asked(NamedTuple):
    """The documents, and how they are to be embedded if they are."""

    read: Reading
    embedding: dict[str, Any]
    vectors: np.ndarray | None

    @classmethod
    def of(cls, source: Any, options: dict[str, Any]) -> Self:
        given: dict[str, Any] = {name: options.pop(name, False) for name in ("embed", "sample")}
        embedding = {name: value for name, value in given.items() if value not in (False, None)}
        if (vectors := options.pop("vectors", None)) is not None:
            options.setdefault("passages", False)
        read = read_to_fit(source, options, by_words=vectors is None and not embedding)
        if vectors is not None:
            vectors = read_vectors(vectors, _whole(read).documents["id"])
        return cls(read, embedding, vectors)

    @property
    def by_meaning(self) -> bool:
        return self.vectors is not None or bool(self.embedding)

    def fit(self, task: Fitted) -> Fitted:
        passages = self.read.passage_words or False
        vectors = None if self.vectors is None else Matched(self.vectors)
        task.fit(self.read.corpus, passages=passages, vectors=vectors)
        return task


def _topic_scores(
    fits: list[Topics], corpus: Corpus, halves: tuple[Sparse, Sparse]
) -> dict[str, object]:
    """Means over the fits, which differ in their seeds. None where a measure does not apply."""
    words = [fit.state.top_words(10) for fit in fits]
    coherences = [topic_quality.coherence(corpus.matrix, top) for top in words]
    topics = [fit.components.T for fit in fits]
    predicts = halves[1].nnz and not fits[0].state.signed
    agreements = [against_labels(fit.corpus, fit.mixtures()["topic"])["nmi"] for fit in fits]
    scores = {
        "perplexity": [np.exp(-completion_score(*halves, H)) for H in topics if predicts],
        "npmi": [npmi.mean() for npmi in coherences],
        "diversity": [topic_quality.diversity(top) for top in words],
        "stability": [topic_quality.agreement(*pair) for pair in combinations(topics, 2)],
        "nmi": [nmi for nmi in agreements if nmi is not None],
    }
    means = {name: float(np.mean(values)) if values else None for name, values in scores.items()}
    return {**means, "topic_npmi": coherences[0].tolist()}


def topics(
    source: Any,
    models: Any = None,
    k: Any = "auto",
    *,
    seeds: int = 3,
    random_state: int = 0,
    **options: Any,
) -> pl.DataFrame:
    """Compare topic models, and values of k, over several seeds.

    A tenth of the distinct documents, at most 2,000, is held out. Long documents are cut as
    `Topics.fit` cuts them, which `passages` governs here too.

    `models` is "lda" by default. With `embed`, `sample` or `vectors`, as `Topics` and its `fit`
    take them, topics by "meaning" come first, beside any models that are named.

    Returns
    -------
    perplexity
        Of half of each held-out document's tokens, given the other half. Not for LSA.
    npmi, topic_npmi
        The coherence of the top ten words: the mean, and the first seed's by topic.
    diversity
        The share of those words that are distinct.
    stability
        The mean cosine between matched topics of different seeds.
    nmi
        Of each document's main topic against the label column, if there is one.
    """
    check_integer("seeds", seeds)
    models = [] if models is None else as_list(models)
    for model in models:
        Topics(model=model, random_state=random_state)
    asked = _Asked.of(source, options)
    read = asked.read
    models = [NAME, *models] if asked.by_meaning else models or ["lda"]
    corpus, runs = read.corpus, Runs.of(read.corpus.documents)
    rows = np.random.default_rng(random_state).permutation(distinct_documents(_whole(read)))
    held = min(MOST_HELD_OUT, max(int(len(rows) > 2), round(HELD_OUT_SHARE * len(rows))))
    kept = runs.rows_of(np.sort(rows[held:])).indices
    train = corpus.of_rows(kept)
    halves = split_tokens(corpus.matrix[runs.rows_of(rows[:held]).indices], 0.5, random_state)
    say("held_out_documents", documents=len(rows) - held, held_out=held, seeds=seeds)

    def fitted(model: str, count: int | str, seed: int) -> Topics:
        if model != NAME:
            return Topics(count, model=model, least_fit=0, random_state=seed).fit(train)
        written = train.replaced(texts=None if corpus.texts is None else corpus.texts[kept])
        part = _Asked(
            read._replace(corpus=written),
            {},
            None if asked.vectors is None else asked.vectors[kept],
        )
        return part.fit(Topics(count, least_fit=0, random_state=seed, **asked.embedding))

    results = []
    for model, count in product(models, as_list(k)):
        first = fitted(model, count, random_state)
        count = count if model != NAME and first.state.solver.prunes else first.k
        later = range(random_state + 1, random_state + seeds)
        with silenced():
            fits = [first, *(fitted(model, count, seed) for seed in later)]
        results.append({"model": model, "k": first.k} | _topic_scores(fits, corpus, halves))
    return pl.DataFrame(
        results, schema_overrides=dict.fromkeys(("perplexity", "stability", "nmi"), pl.Float64)
    )


def search(
    source: Any,
    by: Any = None,
    n: Any = (10, 100),
    *,
    model: str | None = None,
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
    `n`, and one for "chance". By default `by` is every way there is, which with `embed` or
    `vectors` includes "meaning".

    Returns
    -------
    precision
        The share of hits among the first n, or among all others if they are fewer.
    map
        The mean average precision at n, out of the hits that n places could hold.
    """
    check_integer("queries", queries)
    for depth in (depths := as_list(n)):
        check_integer("n", depth)
    asked = _Asked.of(source, options)
    by = (*METHODS, *["meaning"] * asked.by_meaning) if by is None else by
    methods = [
        Comparison(
            name,
            kind,
            weighting if name == "words" else "tfidf",
            sigma if name == "affinity" else None,
        )
        for name in as_list(by)
        for kind in as_list(similarity)
    ]
    topic_model = Topics(k, model=model, random_state=random_state, **asked.embedding)
    read = asked.read
    corpus = _whole(read)
    labels = label_numbers(corpus)
    others = np.bincount(labels + 1)[labels + 1] - 1
    rows = np.flatnonzero((labels >= 0) & (others > 0) & (corpus.matrix.row_lengths > 0))
    if not len(rows):
        raise InputError("No two documents share a label, so no search could find a hit.")
    rows = np.random.default_rng(random_state).permutation(rows)[:queries]
    say("search_queries", queries=len(rows))
    like: Callable[[np.ndarray, int, Comparison], Ranked]
    if asked.by_meaning or read.passage_words or any(each.needs_topics for each in methods):
        like = partial(searching.documents_like, asked.fit(topic_model).state)
    else:
        like = Collection.of(corpus.matrix, distinct_documents(corpus), random_state).like
    results = []
    for method in methods:
        found = like(rows, max(depths), method)[0]
        hits = (labels[found] == labels[rows, None]) & (found >= 0)
        for depth in depths:
            listed = hits[:, : min(depth, len(labels) - 1)]
            scores = precision_and_map(listed, np.minimum(others[rows], depth))
            results.append((method.by, method.similarity, depth, *scores))
    chance = [("chance", None, None, others[rows].mean() / (len(labels) - 1), None)]
    return pl.DataFrame(
        [*results, *chance], ["by", "similarity", "n", "precision", "map"], orient="row"
    )


def cluster(
    source: Any,
    models: Any = None,
    k: Any = None,
    *,
    seeds: int = 3,
    random_state: int = 0,
    **options: Any,
) -> pl.DataFrame:
    """Compare cluster models, and values of k, against a label column, over several seeds.

    By default k is the number of labels. Each column is a mean over the seeds. `embed`, `sample`
    and `vectors` are as for `Clusters` and its `fit`, and so is the default model.

    Returns
    -------
    nmi, ari
        Normalised mutual information and the adjusted Rand index. Chance gives about 0.
    auc
        How well confidence tells documents with their cluster's commonest label from the rest.
    """
    check_integer("seeds", seeds)
    models = [None] if models is None else as_list(models)
    for model in models:
        Clusters(model=model, random_state=random_state)
    asked = _Asked.of(source, options)
    corpus = _whole(asked.read)
    labels, results = label_numbers(corpus), []
    for model, count in product(models, as_list(int(labels.max()) + 1 if k is None else k)):
        runs: list[dict[str, float | None]] = []
        for seed in range(random_state, random_state + seeds):
            task = Clusters(count, model=model, least_fit=0, random_state=seed, **asked.embedding)
            with silenced() if runs else nullcontext():  # the notes would be the same
                table = asked.fit(task).assignments()
            count = task.k
            runs.append(
                against_labels(corpus, table["cluster"]) | {"auc": confidence_auc(labels, table)}
            )
        means = pl.DataFrame(runs, dict.fromkeys(runs[0], pl.Float64)).mean()
        results.append(
            means.select(
                pl.lit(task.model).alias("model"), pl.lit(count, pl.Int64).alias("k"), pl.all()
            )
        )
    return pl.concat(results)
