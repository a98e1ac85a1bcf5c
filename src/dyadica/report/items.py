"""The items that a page can look up, and what goes with each, without anyone's history."""

from functools import partial

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import lookup
from dyadica.engine.threads import parallel_map
from dyadica.io.tabular.ids import places
from dyadica.models.ranking.sharing import people
from dyadica.models.ranking.variety import Variety
from dyadica.report.sampling import within_bytes
from dyadica.report.views.page import clipped
from dyadica.tasks.base import needed
from dyadica.tasks.recommender.related import for_all_items
from dyadica.tasks.recommender.state import RecommenderState

BUDGET_BYTES, BYTES_BESIDE_TEXT = 1_700_000, 55
LISTED, TRIED, MOST_LISTS, LEAST_LISTS = 8, 16, 6000, 50
MOST_VISITS, SPAN_VISITS = 300_000_000, 2_000_000
FIRST_HOLDERS = 200
MOST_COLUMNS, LONGEST_CELL, FACT = 6, 120, "catalogue "


def _holders(state: RecommenderState, least: int) -> np.ndarray:
    """How many people vouch for each item."""
    if state.histories is not None:
        return people(state.histories.values).T.row_lengths
    if state.has("related"):  # every item passed the rule when the model was saved
        return np.full(state.n_items, least)
    return (state.popularity * state.n_entries).round().astype(np.int64)  # only an estimate


def _ranks(values: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(-values, kind="stable")) + 1


def _figures(state: RecommenderState) -> pl.DataFrame:
    """All that the users have made of each item."""
    ranks = _ranks(state.popularity)
    figures = {"place": np.arange(state.n_items), "rank": ranks}
    figures |= {"tail_rank": ranks, "share": state.popularity}
    if (histories := state.histories) is not None:
        figures["users"] = histories.values.T.row_lengths
        figures["rank"] = _ranks(figures["users"])  # one bulk order makes no favourite
        figures["takers"] = histories.purchases.T.row_lengths  # who liked it, or bought it
        figures["baskets"] = histories.shopping_baskets.T.row_lengths
    if state.trends is not None:
        figures["trend"] = state.trends.rising.astype(np.int8) - state.trends.retired
    return pl.DataFrame(figures)


def _facts(catalogue: pl.DataFrame) -> pl.DataFrame:
    facts = catalogue.drop("item", "title", strict=False)[:, :MOST_COLUMNS]
    facts = facts.with_columns(pl.selectors.list().list.join(", "))
    cells = clipped(pl.all().str.replace_all("|", ", ", literal=True), LONGEST_CELL)
    return facts.select(cells.name.prefix(FACT))


def directory(state: RecommenderState, least: int, data: bool, needs: np.ndarray) -> pl.DataFrame:
    """The items by popularity, as many as fit and those that the page `needs`, with their `place`.

    One that too few share is there only if the catalogue has it, and then has no figures.
    """
    items, is_shared = state.item_directory, _holders(state, least) >= least
    is_shared[needs] = True
    table = _figures(state).select(pl.when(pl.Series(is_shared)).then(pl.all()))
    table = table.with_columns(
        id=clipped(pl.lit(items.ids)),
        title=clipped(pl.lit(items.labels)),
    )
    is_named = is_shared
    if data and state.catalogue is not None:
        table = table.hstack(_facts(state.catalogue.table))
        is_named = is_shared | state.catalogue.listed
    table = table.filter(is_named).sort("rank", "title", "id", nulls_last=True)
    fitting = within_bytes(table, BUDGET_BYTES, BYTES_BESIDE_TEXT)
    rest = table[len(fitting) :].filter(pl.col("place").is_in(needs.tolist()))
    title = pl.col("title")
    apart = pl.when(title.is_duplicated()).then(title + " (id " + pl.col("id") + ")")
    return pl.concat([fitting, rest]).with_columns(apart.otherwise(title))


def _with_lists(state: RecommenderState, shared: np.ndarray) -> np.ndarray:
    """The most popular items: as many as can be worked out in a few seconds."""
    if state.histories is None:
        return shared[:MOST_LISTS]
    X = state.histories.counts
    visits = np.bincount(X.indices, X.by_entry(X.row_lengths + 10 * TRIED), X.shape[1])
    affordable = int(np.searchsorted(np.cumsum(visits[shared]), MOST_VISITS))
    return shared[: int(np.clip(affordable, LEAST_LISTS, MOST_LISTS))]


def _sharing(X: Sparse, holders: Sparse, owners: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """For each pair of items, how many people own one of these rows with both. A guest is -1."""
    holding = holders[pairs[:, 0]]
    rows, pair = holding.indices, holding.by_entry(np.arange(len(pairs)))
    has_both = (lookup(X, rows, pairs[pair, 1]) != 0) & (owners[rows] >= 0)
    found = pl.DataFrame({"pair": pair[has_both], "owner": owners[rows[has_both]]}).unique()
    return np.bincount(found["pair"], minlength=len(pairs))


def _are_shared(
    state: RecommenderState, pairs: np.ndarray, together: bool, least: int
) -> np.ndarray:
    histories = needed(state.histories)
    if together and histories.shopping_baskets is histories.baskets and histories.has("buyers"):
        X, owners = histories.shopping_baskets, needed(histories.buyers)
        X = X.with_values(np.ones(X.nnz, np.float32))
    else:
        X = people(histories.purchases if together else histories.counts)
        owners = np.arange(X.shape[0])
    shared = np.zeros(len(pairs), bool)
    # A bestseller's first few customers nearly always settle it.
    first = X.T.where(np.arange(X.nnz) < X.T.by_entry(X.T.indptr[:-1] + FIRST_HOLDERS))
    for holders in first, X.T:
        rest = pairs[~shared]
        visits = np.cumsum(holders.row_lengths[rest[:, 0]], dtype=np.int64)
        spans = np.split(rest, np.flatnonzero(np.diff(visits // SPAN_VISITS)) + 1)
        counts = parallel_map(partial(_sharing, X, holders, owners), spans)
        shared[~shared] = np.concatenate(counts) >= least
    return shared


def _related(
    state: RecommenderState, own: np.ndarray, allowed: np.ndarray, least: int, together: bool
) -> pl.DataFrame:
    """`related` for these items, without the pairs that too few users share."""
    ids, variety = state.item_directory.ids, Variety(words=state.title_words)
    found = pl.concat(for_all_items(state, TRIED, together, allowed, variety, np.sort(own)))
    found = found.with_columns(place=places(ids, found["of"]), item=places(ids, found["item"]))
    if least > 1 and state.holds_data and len(found):
        pairs = found["place", "item"].to_numpy().astype(np.int64)
        found = found.filter(_are_shared(state, pairs, together, least))
    columns = {"also": pl.col("item"), "scores": pl.col("score").round(2)}
    if together:
        evidence = pl.col("score").round().cast(pl.Int64)
        columns = {"together": pl.col("item"), "both": pl.col("baskets"), "evidence": evidence}
    return found.group_by("place").agg(**{name: of.head(LISTED) for name, of in columns.items()})


def lists(state: RecommenderState, table: pl.DataFrame, least: int) -> pl.DataFrame:
    """For the directory's first rows: `also` with `scores`, and `together`, `both`, `evidence`."""
    shared = table.drop_nulls("rank")["place"].to_numpy()
    allowed = np.isin(np.arange(state.n_items), shared)
    if state.retired is not None:
        allowed &= ~state.retired
    own = _with_lists(state, shared)
    # A model of format 1 without its data cannot tell who shared a pair, so it shows none.
    kinds = [False, True] if state.holds_data else [False] * state.has("related")
    found = pl.DataFrame({"place": own})
    for together in kinds if len(own) else ():
        more = _related(state, own, allowed, least, together).cast({"place": pl.Int64})
        found = found.join(more, on="place", how="left", maintain_order="left")
    return found.with_columns(pl.exclude("place").fill_null([]))
