"""The number of topics or clusters, with a coarser and a finer level beside it."""

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.engine.weighting import column_counts, idf, weighted
from dyadica.messages import progress, say
from dyadica.models import similarity
from dyadica.models.clustering import levels, smoothing
from dyadica.models.clustering.levels import Levels
from dyadica.models.clustering.neighbours import nearest_others
from dyadica.models.topics import topic_count
from dyadica.retrieval.blend import Blend
from dyadica.retrieval.themes import Themes
from dyadica.tasks.numbering import say_chosen

SHORT_TERMS = 12  # the most distinct terms in the median text, for texts to be short
LEAST_SHORT_TEXTS = 100
LEAST_FOR_GRAPH = 1000  # short texts, for their neighbours to tell more than their perplexity


def are_short(counts: Sparse) -> bool:
    lengths = counts.row_lengths
    return len(lengths) >= LEAST_SHORT_TEXTS and bool(np.median(lengths) <= SHORT_TERMS)


def _table(trials: pl.DataFrame, k: int, coarser: int | None, finer: int | None) -> pl.DataFrame:
    named = {"coarser": coarser, "chosen": k, "finer": finer}
    level_of = {value: name for name, value in named.items()}
    if others := [
        f"-k {value} ({name})" for name, value in named.items() if value not in (None, k)
    ]:
        say("other_levels", levels=others)
    names = pl.Series("level", list(map(level_of.get, trials["k"])), pl.String)
    return trials.with_columns(names, chosen=pl.col("k") == k).select(
        *trials.columns, "chosen", "level"
    )


def chosen_level(found: Levels) -> tuple[int, pl.DataFrame]:
    """The k to use, and the table of all that were tried."""
    rows = [(each.k, each.silhouette, each.modularity) for each in found.trials]
    trials = pl.DataFrame(rows, ["k", "silhouette", "modularity"], orient="row")
    say_chosen(found.chosen, {each.k: each.modularity for each in found.trials}, "modularity")
    return found.chosen, _table(trials, found.chosen, found.coarser, found.finer)


def by_neighbours(documents: Blend, seed: int) -> tuple[int, pl.DataFrame]:
    """From distinct documents' words and themes."""
    rows = np.random.default_rng(seed).permutation(len(documents.themes))[: levels.MOST_ROWS]
    sample = Blend(documents.words[rows], documents.themes[rows])
    n = smoothing.neighbour_count(len(rows))
    ties = smoothing.ties_of(nearest_others(sample.points, n, similarity.by_cosine, seed)[0])
    return chosen_level(levels.levels_of(smoothing.smoothed(sample.themes, ties), ties, seed))


def of_topics(counts: Sparse, seed: int, verbose: bool) -> tuple[int, pl.DataFrame]:
    """By held-out perplexity; or for short texts, which leave too little of that, by neighbours."""
    if counts.shape[0] >= LEAST_FOR_GRAPH and are_short(counts):
        counts = counts[
            np.random.default_rng(seed).permutation(counts.shape[0])[: levels.MOST_ROWS]
        ]
        tf_idf = weighted(counts, idf(column_counts(counts), counts.shape[0]), damp=True)
        k, table = by_neighbours(Blend(tf_idf, Themes.of(tf_idf, seed).place(tf_idf)), seed)
        unused = dict.fromkeys(("perplexity", "penalised"), pl.lit(None, pl.Float64))
        return min(k, counts.shape[1]), table.with_columns(**unused)
    with progress("Choosing k:", None, verbose) as advance:
        tried = topic_count.choose_k(counts, seed, advance)
    k = tried[0].k
    perplexities = [f"{each.k}: {each.perplexity:,.0f}" for each in sorted(tried)]
    say("chose_topics", k=k, worth=topic_count.WORTH_A_TOPIC, perplexities=perplexities)
    return k, _table(pl.DataFrame(sorted(tried), orient="row"), k, *topic_count.other_levels(tried))
