"""The documents that a page lists: each group's best, their neighbours, and a random sample."""

from typing import NamedTuple

import numpy as np
import polars as pl

from dyadica.engine.threads import parallel_map
from dyadica.models import similarity as alike
from dyadica.models.similarity import Points
from dyadica.report import excerpts
from dyadica.report.sampling import sampled, within_bytes
from dyadica.report.uses import Uses
from dyadica.report.views.page import clipped
from dyadica.retrieval.blend import Blend
from dyadica.retrieval.themes import Themes
from dyadica.tasks.base import needed
from dyadica.tasks.documents.curation.typical import typical_rows
from dyadica.tasks.documents.state import DocumentState

BYTES_BESIDE_TEXT, BATCH = 130, 400
MOST_EXAMPLES, EXAMPLES, NEIGHBOURS, WEIGHTS, MOST_SEARCHED = 1000, 24, 5, 8, 50_000
MOST_DOUBTFUL, DOUBTFUL = 400, 0.7  # the latter is a confidence
HEAT_ROWS, LEAST_WEIGHT, LONGEST_LABEL = 400, 0.005, 120


class Listed(NamedTuple):
    table: pl.DataFrame
    examples: list[list[int]]  # for each group, rows of the table
    heat: np.ndarray  # rows of the table, drawn at random
    doubtful: np.ndarray | None  # for each cluster, how many of all its members are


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


def _texts(state: DocumentState, uses: Uses, rows: np.ndarray, whole: bool) -> pl.DataFrame:
    """Each row's description and excerpts, and its `main` group's place among those in use."""
    main = state.placed.main_groups[rows]
    main = np.where(main < 0, -1, np.searchsorted(state.live, main))
    described = needed(state.store).row_table[rows]
    described = described.select(
        clipped(pl.col("^(id|title|date)$")).str.normalize("NFC"),
        clipped(pl.col("^label$"), LONGEST_LABEL),
        *(name for name in ("passage", "page") if name in described),
    ).with_columns(excerpts.masked(pl.col("^(title|label)$")), main=pl.Series(main))
    return described.hstack(excerpts.excerpts(state, uses, rows, main, whole))


def _as_many_as_fit(
    state: DocumentState, uses: Uses, wanted: np.ndarray, whole: bool, budget: int
) -> pl.DataFrame:
    """The texts of the first rows, with their `row`, in the model's order."""
    batches: list[pl.DataFrame] = []
    for start in range(0, len(wanted), 2 * BATCH):
        rows = wanted[start : start + 2 * BATCH]
        halves = np.array_split(rows, min(2, len(rows)))
        batches += parallel_map(lambda some: _texts(state, uses, some, whole), halves)
        table = within_bytes(pl.concat(batches), budget, BYTES_BESIDE_TEXT)
        if len(table) < start + len(rows):
            break
    return table.with_columns(row=wanted[: len(table)]).sort("row")


def _by_turns(groups: np.ndarray, rows: np.ndarray, most: int) -> np.ndarray:
    """Each group's first row, then each one's second, and so on."""
    turn = pl.int_range(pl.len()).over("group")
    table = pl.DataFrame({"group": groups, "row": rows}).sort(turn, maintain_order=True)
    return table["row"].head(most).to_numpy()


def _doubtful(state: DocumentState) -> np.ndarray:
    """The members of clusters that have little confidence, the least first."""
    confidence = state.weights.max(axis=1) / state.weights.sum(axis=1).clip(1e-30)
    rows = np.flatnonzero((confidence < DOUBTFUL) & (state.placed.main_groups >= 0))
    return rows[np.argsort(confidence[rows], kind="stable")]


def listed(state: DocumentState, uses: Uses, whole: bool, budget: int) -> Listed:
    """As many as so many bytes of a page hold, with excerpts or their `whole` texts."""
    main = state.placed.main_groups
    drawn = sampled(len(state.weights), MOST_SEARCHED, state.origin.seed)
    each = int(np.clip(MOST_EXAMPLES // len(state.live), 1, EXAMPLES))
    groups, examples = typical_rows(state, each)
    doubtful = _doubtful(state) if state.exclusive else drawn[:0]
    best = _by_turns(groups, examples, len(examples))
    first, *later = np.split(best, [6 * len(state.live)])
    chosen = np.concatenate([first, _by_turns(main[doubtful], doubtful, MOST_DOUBTFUL), *later])
    points = _points(state, searched := np.union1d(drawn, chosen))
    near = _nearest(points, np.searchsorted(searched, first[:HEAT_ROWS]))[0]
    in_turn = np.concatenate([chosen, drawn[:HEAT_ROWS], searched[near[near >= 0]], drawn])
    wanted = pl.Series(in_turn).unique(maintain_order=True).to_numpy()
    table = _as_many_as_fit(state, uses, wanted, whole, budget)
    rows = table["row"].to_numpy()

    weights = mixtures(state, state.weights[rows] * ~state.placed.misfits[rows, None])
    found, scores = _nearest(points[np.searchsorted(searched, rows)], np.arange(len(rows)))
    table = table.drop("row").with_columns(
        **strongest(weights),
        near=lists(found, found >= 0),
        nearness=lists(scores.astype(np.float64).round(2), found >= 0),
    )
    counts = None
    if state.exclusive:
        places = pl.Series(rows).replace_strict(doubtful, range(len(doubtful)), default=-1)
        table = table.with_columns(doubt=places)
        counts = np.bincount(main[doubtful], minlength=state.k)[state.live]
    heat = np.flatnonzero(np.isin(rows, drawn[:HEAT_ROWS]))
    kept = np.isin(examples, rows)
    by_group = [np.searchsorted(rows, examples[kept & (groups == g)]).tolist() for g in state.live]
    return Listed(table, by_group, heat[in_heat_order(weights[heat])], counts)
