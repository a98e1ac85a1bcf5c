"""Evaluating the models of documents."""

from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from dyadica.io.corpus import Corpus
from dyadica.messages import check_integer, counted, note
from dyadica.models import topic_quality
from dyadica.models.held_out import completion_score, split_tokens
from dyadica.tasks.base import as_list
from dyadica.tasks.documents import as_corpus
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
    from dyadica.io.text.repeats import distinct_rows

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
    for model, count in ((model, count) for model in as_list(models) for count in as_list(k)):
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
