"""An edge list as an undirected graph, with its nodes' ids."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.io.tabular import columns, tables
from dyadica.io.tabular.dates import looks_like_time
from dyadica.io.tabular.ids import numbered
from dyadica.io.tabular.pairs import read_source, two_columns
from dyadica.messages import InputError, listing, say

WEIGHT_NAMES = {"weight", "weights", "strength", "count", "value"}


class Graph(NamedTuple):
    nodes: pl.Series  # in sorted order, so that the order of the edges does not matter
    edges: Sparse  # symmetric, without loops


def _weight_column(table: pl.DataFrame, given: str | None) -> str | None:
    if given is not None:
        return columns.find(table, "weight", given)
    if table.columns[:3] == ["1", "2", "3"] and tables.is_numeric(table["3"]):
        return None if looks_like_time(table["3"]) else "3"
    return next((name for name in table.columns if columns.plain(name) in WEIGHT_NAMES), None)


def read_edges(
    source: Any,
    *,
    source_col: str | None = None,
    target_col: str | None = None,
    weight_col: str | None = None,
    encoding: str = "utf-8",
    header: bool | None = None,
) -> pl.DataFrame:
    """`source`, `target` and `weight`, from files, a frame, or a list of pairs or triples."""
    names = [str(name) for name in (source_col, target_col, weight_col) if name]
    table, from_frame = read_source(
        source, tables.TableOptions(encoding, header, names, True), "Edges"
    )
    if table.width < 2:
        raise InputError(f"An edge list needs two columns; got {listing(table.columns)}.")
    if table.columns[:2] == ["1", "2"] and source_col is None and target_col is None:
        source_col, target_col = "1", "2"
    weight = _weight_column(table, weight_col)
    found = two_columns(table, {"source": source_col, "target": target_col}, weight)
    columns.say_roles(found | {"weight": weight}, table)
    ends = {role: columns.as_ids(table[str(name)], from_frame) for role, name in found.items()}
    edges = pl.DataFrame(ends).with_columns(
        weight=1.0 if weight is None else columns.as_numbers(table[weight])
    )
    if len(wrong := (~edges["weight"].is_between(0, 1e15)).arg_true()):
        raise InputError(
            f"Row {wrong[0] + 1} has a weight of {edges['weight'][wrong[0]]:g}. Weights run from 0 "
            "to 1e15; leave them out with --weight-col none (weight_col= in Python)."
        )
    if blank := edges.height - edges.drop_nulls().height:
        say("edges_incomplete", edges=blank)
    return edges.drop_nulls()


def graph_of(edges: pl.DataFrame, earlier: Graph | None = None) -> Graph:
    """Edges between the same two nodes add up, whichever way they point. Loops are left out."""
    from scipy.sparse import coo_array

    ends = [edges.select(node=name) for name in ("source", "target")]
    ends += [earlier.nodes.to_frame("node")] if earlier else []
    every = columns.one_spelling(pl.concat(ends, how="vertical_relaxed")["node"])
    (nodes, numbers), count = numbered(every), edges.height
    nodes = nodes.alias("node")
    rows, others, weights = numbers[:count], numbers[count : 2 * count], edges["weight"].to_numpy()
    if loops := int((rows == others).sum()):
        say("loops", edges=loops)
    if earlier:
        moved, old = numbers[2 * count :], earlier.edges
        rows, others = np.append(rows, old.by_entry(moved)), np.append(others, moved[old.indices])
        weights = np.append(weights, old.data / 2)  # each is there in both directions
    kept = (rows != others) & (weights.astype(np.float32) > 0)
    if not kept.any():
        raise InputError("Found no edge between two different nodes.")
    one_way = coo_array((weights[kept], (rows[kept], others[kept])), (len(nodes),) * 2).tocsr()
    return Graph(nodes, Sparse.from_scipy(one_way + one_way.T))
