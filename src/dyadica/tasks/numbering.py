"""The numbers of topics, clusters and communities: how many, and in what order."""

from typing import Any, Literal

import numpy as np
import polars as pl

from dyadica.engine.matrix import MAX_RANK
from dyadica.messages import DyadicaError, check_integer, say
from dyadica.models.clustering.count import chosen
from dyadica.schema import Column, Table

CANDIDATES = Table(
    "candidates",
    {"k": Column("amounts"), "chosen": Column("flags")}
    | {"level": Column("text", blanks=True, optional=True)}
    | dict.fromkeys(
        ("perplexity", "penalised", "silhouette", "modularity"),
        Column("cells", blanks=True, optional=True),
    ),
)


def asked_count(count: Any, of: str) -> int | Literal["auto"]:
    if count is None or count == "auto":
        return "auto"
    check_integer(f'The number of {of}, unless "auto",', count, 1, MAX_RANK)
    return int(count)


def say_chosen(k: int, tried: dict[int, float], measure: str) -> None:
    say(
        "chose_k",
        k=k,
        tried=len(tried),
        least=min(tried),
        most=max(tried),
        measure=measure,
        score=tried[k],
    )


def best_count(tried: dict[int, float], measure: str) -> tuple[int, pl.DataFrame]:
    """The k to use, and the table of all that were tried."""
    k = chosen(tried)
    say_chosen(k, tried, measure)
    return k, pl.DataFrame({"k": list(tried), measure: list(tried.values())}).with_columns(
        chosen=pl.col("k") == k
    )


def group_order(labels: np.ndarray, k: int, earlier: np.ndarray | None = None) -> np.ndarray:
    """Groups from the largest down; or matched to the rows' earlier groups (-1 for none)."""
    if earlier is None:
        return np.argsort(-np.bincount(labels, minlength=k), kind="stable")
    from scipy.optimize import linear_sum_assignment

    shared = np.bincount((earlier * k + labels)[earlier >= 0], minlength=k * k).reshape(k, k)
    return linear_sum_assignment(shared, maximize=True)[1]


def main_groups(weights: np.ndarray) -> np.ndarray:
    """Each row's heaviest column, or -1 for a row of zeros."""
    return np.where(weights.any(axis=1), weights.argmax(axis=1), -1)


def tried_counts(candidates: pl.DataFrame | None) -> pl.DataFrame:
    if candidates is None:
        raise DyadicaError("This model's k was not chosen by a search.")
    return candidates
