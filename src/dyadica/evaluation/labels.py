"""How well groups and search results agree with the documents' labels."""

import numpy as np
import polars as pl

from dyadica.io.documents.corpus import Corpus
from dyadica.io.tabular.columns import choose_with
from dyadica.messages import InputError


def label_numbers(corpus: Corpus) -> np.ndarray:
    """Each document's label as a number from 0, or -1."""
    if "label" not in corpus.documents or corpus.documents["label"].drop_nulls().n_unique() < 2:
        raise InputError(
            f"This needs a column with at least two labels. Choose it with {choose_with('label')}."
        )
    return corpus.documents["label"].rank("dense").fill_null(0).to_numpy().astype(np.int64) - 1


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


def precision_and_map(hits: np.ndarray, possible: np.ndarray) -> tuple[float, float]:
    """From whether each place of each list is a hit, and how many hits each list could hold."""
    precisions = hits.cumsum(axis=1) / np.arange(1, hits.shape[1] + 1)
    return float(hits.mean()), float(((precisions * hits).sum(axis=1) / possible).mean())
