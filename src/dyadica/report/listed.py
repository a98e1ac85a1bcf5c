"""The documents that a page lists: each group's best, their neighbours, and a random sample."""

from typing import NamedTuple

import numpy as np
import polars as pl

from dyadica.io.documents.corpus import EXCERPT_CHARACTERS
from dyadica.models import similarity as alike
from dyadica.models.similarity import Points
from dyadica.report.sampling import sampled
from dyadica.report.views.page import clipped
from dyadica.retrieval.blend import Blend
from dyadica.retrieval.themes import Themes
from dyadica.tasks.base import needed
from dyadica.tasks.documents.curation.typical import typical_rows
from dyadica.tasks.documents.state import DocumentState
from dyadica.tasks.documents.store import DocumentStore
from dyadica.tasks.documents.task import DocumentTask

BUDGET_BYTES, BYTES_BESIDE_TEXT = 2_200_000, 150
MOST_EXAMPLES, EXAMPLES, NEIGHBOURS, WEIGHTS, MOST_SEARCHED = 400, 6, 5, 8, 50_000
# Also one that the end of an excerpt cuts short. A mention, such as @shop, has nothing before it.
ADDRESS = r"[\w.%+'=-]+[@\uff20][\w.-]*…?"
HEAT_ROWS, LEAST_WEIGHT = 400, 0.005


class Listed(NamedTuple):
    table: pl.DataFrame
    examples: list[list[int]]  # for each group, rows of the table
    heat: np.ndarray  # rows of the table, drawn at random


def mixtures(state: DocumentState, weights: np.ndarray) -> np.ndarray:
    """As `apply` gives them, but only for the groups in use, and all zeros for no group."""
    weights = weights[:, state.live].astype(np.float64)
    return weights if state.signed else weights / weights.sum(axis=1, keepdims=True).clip(1e-30)


def in_heat_order(weights: np.ndarray) -> np.ndarray:
    """The rows that have weights, by their main group and then by its weight."""
    sizes = np.abs(weights)
    order = np.lexsort((-sizes.max(axis=1), sizes.argmax(axis=1)))
    return order[sizes.any(axis=1)[order]]


def _points(state: DocumentState, rows: np.ndarray) -> Points:
    """These documents as `search` sees them. Of very many, the themes come from these alone."""
    words = state.terms.tf_idf(needed(state.store).counts[rows])
    if len(rows) == len(state.weights) or state.themes is not None:
        return Blend(words, state.collection.themes.placed[rows]).points
    return Blend(words, Themes.of(words, state.origin.seed).place(words)).points


def _nearest(points: Points, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    itself = alike.one_per_row(rows, len(points.filled))
    found, scores = alike.most_alike(points[rows], points, NEIGHBOURS, itself)
    return np.where(scores > 0, found, -1), scores


def lists(values: np.ndarray, kept: np.ndarray) -> pl.Series:
    """A list for each row, of the marked values."""
    column = pl.Series(values.reshape(-1)).set(pl.Series(~kept.reshape(-1)), None)
    return column.reshape(values.shape).arr.to_list().list.drop_nulls()


def strongest(weights: np.ndarray) -> dict[str, pl.Series]:
    """Each row's few sizeable `weights`, largest first, and their `groups`."""
    groups = np.argsort(-np.abs(weights), axis=1, kind="stable")[:, :WEIGHTS]
    values = np.take_along_axis(weights, groups, axis=1).astype(np.float64)
    sizeable = np.abs(values) > LEAST_WEIGHT * np.abs(values).sum(axis=1, keepdims=True)
    return {"groups": lists(groups, sizeable), "weights": lists(values.round(3), sizeable)}


def _texts(store: DocumentStore, rows: np.ndarray) -> pl.DataFrame:
    documents = store.row_table[rows]
    if store.has("passages"):
        excerpts = store.describe(rows)[-1].str.head(EXCERPT_CHARACTERS)
        documents = documents.with_columns(excerpts)
    names = [name for name in ("id", "title", "date", "label", "excerpt") if name in documents]
    texts = documents.select(
        clipped(pl.col(names)).str.normalize("NFC"), pl.col("^(passage|page)$")
    )
    return texts.with_columns(pl.col("^(title|excerpt)$").str.replace_all(ADDRESS, "[e-mail]"))


def listed(task: DocumentTask) -> Listed:
    state = task.state
    store = needed(state.store)
    drawn = sampled(len(state.weights), MOST_SEARCHED, state.origin.seed)
    groups, examples = typical_rows(state, int(np.clip(MOST_EXAMPLES // task.k, 1, EXAMPLES)))
    points = _points(state, searched := np.union1d(drawn, examples))
    near = _nearest(points, np.searchsorted(searched, examples[:MOST_EXAMPLES]))[0]
    in_turn = pl.Series(
        np.concatenate([examples, drawn[:HEAT_ROWS], searched[near[near >= 0]], drawn])
    ).unique(maintain_order=True)
    wanted = in_turn.head(BUDGET_BYTES // BYTES_BESIDE_TEXT).to_numpy()
    text = pl.concat_str(pl.all(), ignore_nulls=True)
    escaped = text.str.len_bytes() + 5 * text.str.count_matches(r"[<>&'\"\\\x00-\x1f]")
    sizes = _texts(store, wanted).select(escaped + BYTES_BESIDE_TEXT).to_series().to_numpy()
    rows = np.sort(wanted[np.cumsum(sizes) <= BUDGET_BYTES])

    weights = mixtures(state, state.weights[rows] * ~state.placed.misfits[rows, None])
    found, scores = _nearest(points[np.searchsorted(searched, rows)], np.arange(len(rows)))
    table = _texts(store, rows).with_columns(
        **strongest(weights),
        near=lists(found, found >= 0),
        nearness=lists(scores.astype(np.float64).round(2), found >= 0),
    )
    heat = np.flatnonzero(np.isin(rows, drawn[:HEAT_ROWS]))
    kept = np.isin(examples, rows)
    by_group = [np.searchsorted(rows, examples[kept & (groups == g)]).tolist() for g in state.live]
    return Listed(table, by_group, heat[in_heat_order(weights[heat])])
