"""Topics and clusters, as frames for their page and their plots."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from dyadica.engine import dense
from dyadica.engine.operations import TINY, best_of
from dyadica.messages import DyadicaError, InputError, check_integer, counted
from dyadica.report import listed
from dyadica.report.sampling import MOST_PANELS, sampled
from dyadica.report.views import layout
from dyadica.report.views.page import Page, clipped
from dyadica.tasks.documents.curation.editing import in_use
from dyadica.tasks.documents.state import DocumentState
from dyadica.tasks.documents.task import DocumentTask, Numbers
from dyadica.tasks.frames import as_list, ragged
from dyadica.tasks.origin import settings_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RELEVANCES = np.linspace(0, 1, 11)
BARS, MOST_BARS, RELATED = 15, 4000, 4
MOST_TERMS, GROUPS_A_TERM, LEAST_PERCENT, LONGEST_TERM = 30_000, 4, 8, 60


def _profiles(state: DocumentState) -> np.ndarray:
    """Terms x groups in use: their distributions over terms, or LSA's signed loadings."""
    H = state.H.take(state.live, axis=1)
    return H if state.signed else H / (H.sum(axis=0, dtype=np.float64) + TINY).astype(H.dtype)


def _groups(task: DocumentTask) -> pl.DataFrame:
    """Those in use: `number`, `share`, `name`, `words`, and a `label`: the name or first words."""
    return (
        task.words(10)
        .select(
            "share",
            "words",
            number=task.group,
            name=clipped(pl.lit(task.state.names.gather(task.state.live))),
        )
        .with_columns(label=pl.coalesce("name", pl.col("words").list.head(3).list.join(", ")))
    )


def _mapped(task: DocumentTask) -> pl.DataFrame:
    """The groups with `x`, `y`, `radius`, and the numbers of those most `related`."""
    groups, sizes = (
        _groups(task),
        np.abs(_profiles(task.state)) ** (1 if task.state.signed else 0.5),
    )
    similarity = dense.gram(np.ascontiguousarray(sizes, np.float32)).astype(np.float64)
    places = layout.bubbles(similarity, groups["share"].to_numpy()).astype(np.float32)
    np.fill_diagonal(similarity, -np.inf)
    return groups.hstack(pl.from_numpy(places, ["x", "y", "radius"], orient="row")).with_columns(
        related=ragged(pl.Series(range(task.k)), best_of(similarity, RELATED)[0])
    )


def _word_bars(task: DocumentTask, uses: np.ndarray) -> pl.DataFrame:
    """For each group: the `terms` that any relevance lists, and their `order` at each one."""
    n, rows = int(np.clip(MOST_BARS // task.k, 5, BARS)), []
    ranked = np.stack(
        [task.state.top_words(n, float(relevance))[task.state.live] for relevance in RELEVANCES],
        axis=1,
    )
    overall = uses.sum(axis=1)
    for group, orders in enumerate(ranked):
        terms = np.unique(orders[orders >= 0])
        places = [np.searchsorted(terms, order[order >= 0]).tolist() for order in orders]
        rows.append((terms.tolist(), uses[terms, group].tolist(), overall[terms].tolist(), places))
    numbers, floats = pl.List(pl.Int64), pl.List(pl.Float32)
    schema = {"terms": numbers, "inside": floats, "overall": floats, "order": pl.List(numbers)}
    return pl.DataFrame(rows, schema, orient="row")


def _vocabulary(
    task: DocumentTask, uses: np.ndarray, shown: np.ndarray
) -> tuple[np.ndarray, pl.DataFrame]:
    """The terms that the filter knows, commonest first, with pairs of a group and its percent."""
    order = np.argsort(-task.state.terms.frequency, kind="stable")
    kept = order[(np.arange(len(order)) < MOST_TERMS) | np.isin(order, shown)]
    percents = 100 * uses[kept] / (uses[kept].sum(axis=1, keepdims=True) + TINY)
    groups = np.argsort(-percents, axis=1, kind="stable")[:, :GROUPS_A_TERM]
    percents = np.take_along_axis(percents, groups, axis=1).round().astype(np.int64)
    sizeable = percents >= np.minimum(LEAST_PERCENT, percents[:, :1]).clip(1)
    pairs = np.where(sizeable[..., None], np.stack([groups, percents], axis=2), -1)
    return kept, pl.DataFrame(
        {
            "term": task.state.term_names.gather(kept)
            .to_frame()
            .select(clipped(pl.col("term"), LONGEST_TERM))
            .to_series(),
            "uses": ragged(pl.Series(range(max(task.k, 101))), pairs.reshape(len(kept), -1)),
        }
    )


def _forms(task: DocumentTask, texts: pl.DataFrame) -> dict[str, str]:
    """With stems: each word of the excerpts that counts as another term, and that term."""
    from dyadica.text.counting import keys_of

    text = pl.concat_str(pl.col("^(title|excerpt)$"), separator=" ", ignore_nulls=True)
    words = texts.select(text.str.to_lowercase().str.extract_all(r"[\p{L}\p{M}]{2,45}").explode())
    forms, known = words.to_series().drop_nulls().unique().sort().to_list(), task.vocabulary
    keys = zip(forms, keys_of(forms, known), strict=True)
    terms = {form: known.terms[known.columns[key]] for form, key in keys if key in known.columns}
    return {form: term for form, term in terms.items() if form != term}


def _over_time(
    task: DocumentTask, period: str, date_format: str | None
) -> tuple[pl.DataFrame, np.ndarray]:
    """Each `period` with its number of `documents`, and groups x periods of shares."""
    table = task.trends(period, date_format=date_format)
    shares = table["share"].to_numpy().reshape(-1, task.k).T
    return table.select("period", "documents").gather_every(task.k), shares


def _trends(
    task: DocumentTask, date_format: str | None
) -> tuple[dict[str, object] | None, str | None]:
    """The chart's data, or why dated documents have none. Doubtful dates spoil nothing else."""
    store = task.state.store
    if store is None or ("date" not in store.table and date_format is None):
        return None, None
    try:
        periods, shares = _over_time(task, "auto", date_format)
    except DyadicaError as error:
        if date_format is not None:
            raise
        return None, str(error)
    if len(periods) < 2:
        return None, "The documents all fall in one period."
    return {"periods": periods, "shares": shares.round(4)}, None


def page(task: DocumentTask, data: bool = True, date_format: str | None = None) -> Page:
    state = task.state
    groups, total = _mapped(task), state.n_documents
    if state.holds_data:
        groups = groups.with_columns(task.coherence()["npmi"])
    if (sizes := state.group_sizes) is not None:
        groups = groups.with_columns(size=sizes[state.live])
    uses = np.abs(_profiles(task.state)) * groups["share"].to_numpy().astype(np.float32)
    bars = _word_bars(task, uses)
    kept, vocabulary = _vocabulary(task, uses, bars["terms"].explode().drop_nulls().to_numpy())
    renumbered = pl.element().replace_strict(kept, np.arange(len(kept)))
    over_time, no_trends = _trends(task, date_format)
    frames: dict[str, object] = {
        "noun": task.group,
        "signed": state.signed,
        "groups": groups,
        "bars": bars.with_columns(pl.col("terms").list.eval(renumbered)),
        "vocabulary": vocabulary,
        "trends": over_time,
        "documents": None,
        "forms": {},
    }
    count = 0
    if data and task.holds_data:
        table, examples, heat = listed.listed(task)
        frames |= {"documents": table, "examples": examples, "heat": heat}
        frames["forms"] = _forms(task, table) if state.vocabulary.settings.stem else {}
        count = table["id"].n_unique()
    rules = state.vocabulary.settings
    limits = {"min_df": rules.min_df, "max_df": rules.max_df, "max_features": rules.max_features}
    text = {"total": total, "listed": count, "terms": state.terms.count, "no_trends": no_trends}
    title = f"{counted(task.k, task.group)} in {counted(total, 'document')}"
    return Page("documents", title, frames, text, {"vocabulary": settings_text(limits)})


def _panels(task: DocumentTask, only: Numbers) -> tuple[list[int], list[str]]:
    """Their places among the groups in use, and their titles."""
    numbers = task.numbers[:MOST_PANELS] if only is None else as_list(only)
    if not in_use(task.state, numbers):
        raise InputError(f"Name at least one {task.group}'s number.")
    places, labels = list(map(task.numbers.index, numbers)), _groups(task)["label"]
    return places, [f"{task.numbers[place]} {labels[place]}" for place in places]


def plot_words(task: DocumentTask, n: int, relevance: float, only: Numbers) -> "Figure":
    from dyadica.report.views import plots

    (numbers, titles), P = _panels(task, only), _profiles(task.state)
    best, terms = (
        task.state.top_words(n, relevance)[task.state.live[numbers]],
        task.state.term_names,
    )
    values = [P[top[top >= 0], number].tolist() for number, top in zip(numbers, best, strict=True)]
    return plots.bars(
        pl.DataFrame({"title": titles, "labels": ragged(terms, best), "values": values})
    )


def plot_map(task: DocumentTask) -> "Figure":
    from dyadica.report.views import plots

    return plots.bubble_map(_mapped(task))


def plot_heatmap(task: DocumentTask, n: int) -> "Figure":
    from dyadica.report.views import plots

    check_integer("n", n)
    state = task.state
    weights = listed.mixtures(
        state, state.document_weights[sampled(state.n_documents, n, task.random_state)]
    )
    return plots.heat_map(weights[listed.in_heat_order(weights)], _panels(task, task.numbers)[1])


def plot_trends(
    task: DocumentTask, period: str, date_format: str | None, only: Numbers
) -> "Figure":
    from dyadica.report.views import plots

    numbers, titles = _panels(task, only)
    periods, shares = _over_time(task, period, date_format)
    return plots.trends(periods["period"], shares[numbers], titles)
