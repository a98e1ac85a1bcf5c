"""Topics and clusters, as frames for their page and their plots."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from dyadica.engine import dense
from dyadica.engine.operations import best_of
from dyadica.messages import InputError, check_integer, counted, silenced
from dyadica.report import excerpts, listed
from dyadica.report.comparisons import comparisons
from dyadica.report.over_time import follows, over_time
from dyadica.report.sampling import MOST_PANELS, sampled
from dyadica.report.uses import Uses, profiles, uses_of
from dyadica.report.views import layout
from dyadica.report.views.page import Page, bytes_of, clipped
from dyadica.tasks.documents.analysis.trends import Dated, OverTime
from dyadica.tasks.documents.curation.editing import in_use
from dyadica.tasks.documents.task import DocumentTask, Numbers
from dyadica.tasks.frames import as_list, ragged
from dyadica.tasks.origin import settings_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RELEVANCES = np.linspace(0, 1, 11)
BARS, MOST_BARS, RELATED = 15, 4000, 4
# Documents get what the rest of a page's data leaves, within bounds.
DATA_BYTES, BYTES_A_GROUP, LEAST_BYTES, MOST_BYTES = 3_000_000, 900, 300_000, 2_100_000
MOST_TERMS, GROUPS_A_TERM, LEAST_SHARE, LONGEST_TERM = 30_000, 5, 0.04, 60


def _groups(task: DocumentTask) -> pl.DataFrame:
    """Those in use, as `words` gives them, with the user's `name` or else the `usual` `label`."""
    state = task.state
    own = state.groups[state.live]
    phrases = own["phrase"] if "phrase" in own else pl.lit(None, pl.String)
    first_words = pl.col("words").list.head(3).list.join(", ")
    return (
        task.words(10)
        .select(
            pl.col("^(share|documents|passages)$"),
            pl.col("words").list.eval(clipped(pl.element(), LONGEST_TERM)),
            number=task.group,
            name=clipped(pl.lit(own["name"])),
            usual=clipped(pl.coalesce(phrases, first_words)),
        )
        .with_columns(label=pl.coalesce("name", "usual"))
    )


def _mapped(task: DocumentTask) -> pl.DataFrame:
    """The groups with `x`, `y`, `radius`, and the numbers of those most `related`."""
    groups, sizes = (
        _groups(task),
        np.abs(profiles(task.state)) ** (1 if task.state.signed else 0.5),
    )
    similarity = dense.gram(np.ascontiguousarray(sizes, np.float32)).astype(np.float64)
    places = layout.bubbles(similarity, groups["share"].to_numpy()).astype(np.float32)
    np.fill_diagonal(similarity, -np.inf)
    return groups.hstack(pl.from_numpy(places, ["x", "y", "radius"], orient="row")).with_columns(
        related=ragged(pl.Series(range(task.k)), best_of(similarity, RELATED)[0])
    )


def _figures(uses: Uses, values: np.ndarray) -> np.ndarray:
    """Counts in whole numbers, and weights in millionths."""
    return np.round(values if uses.are_counts else 1e6 * values).astype(np.int64)


def _word_bars(task: DocumentTask, uses: Uses) -> pl.DataFrame:
    """For each group: the `terms` that any relevance lists, and their `order` at each one."""
    n, rows = int(np.clip(MOST_BARS // task.k, 5, BARS)), []
    ranked = np.stack(
        [task.state.top_words(n, float(relevance))[task.state.live] for relevance in RELEVANCES],
        axis=1,
    )
    for group, orders in enumerate(ranked):
        terms = np.unique(orders[orders >= 0])
        places = [np.searchsorted(terms, order[order >= 0]).tolist() for order in orders]
        rows.append((terms.tolist(), _figures(uses, uses.by_group[terms, group]).tolist(), places))
    numbers = pl.List(pl.Int64)
    schema = {"terms": numbers, "inside": numbers, "order": pl.List(numbers)}
    return pl.DataFrame(rows, schema, orient="row")


def _vocabulary(
    task: DocumentTask, uses: Uses, shown: np.ndarray
) -> tuple[np.ndarray, pl.DataFrame]:
    """The terms that a search knows, commonest first, with pairs of a group and its `uses`."""
    order = np.argsort(-task.state.terms.frequency, kind="stable")
    kept = order[(np.arange(len(order)) < MOST_TERMS) | np.isin(order, shown)]
    groups = np.argsort(-uses.by_group[kept], axis=1, kind="stable")[:, :GROUPS_A_TERM]
    figures = _figures(uses, uses.by_group[kept[:, None], groups])
    overall = _figures(uses, uses.overall[kept])
    sizeable = figures >= np.minimum(LEAST_SHARE * overall[:, None], figures[:, :1]).clip(1)
    pairs = np.stack([groups, figures], axis=2).reshape(len(kept), -1)
    table = task.state.term_names.gather(kept).to_frame()
    return kept, table.select(
        clipped(pl.col("term"), LONGEST_TERM),
        overall=overall,
        uses=listed.lists(pairs, sizeable.repeat(2, axis=1)),
    )


def _forms(task: DocumentTask, texts: pl.DataFrame) -> dict[str, str]:
    """With stems: each word of the excerpts that counts as another term, and that term."""
    text = pl.concat_str(pl.col("^(title|excerpt)$"), separator=" ", ignore_nulls=True)
    words = texts.select(text.str.to_lowercase().str.extract_all(r"[\p{L}\p{M}]{2,45}").explode())
    forms, terms = words.to_series().drop_nulls().unique().sort(), task.vocabulary.terms
    found = zip(forms, excerpts.terms_of(task.state, forms), strict=True)
    return {form: terms[column] for form, column in found if column >= 0 and terms[column] != form}


def _tree(task: DocumentTask) -> dict[str, object] | None:
    if task.k < 3:
        return None
    return layout.dendrogram(task.tree()[task.group, "merged", "distance"].rows())


def page(
    task: DocumentTask, data: bool = True, date_format: str | None = None, texts: bool = False
) -> Page:
    if texts and not (data and task.holds_data):
        raise InputError("A page without the documents cannot hold their texts.")
    state = task.state
    groups, total, uses = _mapped(task), state.n_documents, uses_of(state)
    if state.holds_data:
        groups = groups.with_columns(task.coherence()["npmi"])
    bars = _word_bars(task, uses)
    kept, vocabulary = _vocabulary(task, uses, bars["terms"].explode().drop_nulls().to_numpy())
    renumbered = pl.element().replace_strict(kept, np.arange(len(kept)))
    shows_data = data and task.holds_data
    with silenced():  # the page says what they leave out
        trends, no_trends = over_time(task, date_format, data)
        compared = comparisons(task) if shows_data else []
    frames: dict[str, object] = {
        "noun": task.group,
        "total": total,
        "signed": state.signed,
        "stems": state.vocabulary.settings.stem,
        "counted": uses.are_counts,
        "groups": groups,
        "bars": bars.with_columns(pl.col("terms").list.eval(renumbered)),
        "vocabulary": vocabulary,
        "terms": state.terms.count,
        "trends": trends,
        "comparisons": compared,
        "documents": None,
        "forms": {},
    }
    count = 0
    if shows_data:
        left = DATA_BYTES - bytes_of(frames) - BYTES_A_GROUP * task.k
        budget = min(max(left, LEAST_BYTES), MOST_BYTES)
        table, examples, heat, doubtful = listed.listed(state, uses, texts, budget)
        frames |= {"documents": table, "examples": examples, "heat": heat, "doubtful": doubtful}
        frames["forms"] = _forms(task, table) if state.vocabulary.settings.stem else {}
        count = len(table)
    rules = state.vocabulary.settings
    limits = {"min_df": rules.min_df, "max_df": rules.max_df, "max_features": rules.max_features}
    text = {
        "labels": dict(groups["number", "label"].rows()),
        "listed": count,
        "rows": len(state.weights) if shows_data else total,
        "row": "document" if state.passage_words is None else "passage",
        "whole": texts,
        "doubt": listed.DOUBTFUL,
        "no_trends": no_trends,
        "tree": _tree(task),
    }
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

    (numbers, titles), P = _panels(task, only), profiles(task.state)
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
    trends = OverTime(Dated(task, date_format), period)
    table = trends.shares()
    periods = table.gather_every(task.k).select(
        "period", follows=follows(pl.col("period"), trends.period)
    )
    shares = table["share"].to_numpy().reshape(-1, task.k).T
    return plots.trends(periods, shares[numbers], titles)
