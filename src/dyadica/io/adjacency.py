"""Edges from adjacency matrices and from NetworkX's graphs, as `source`, `target` and `weight`."""

from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from dyadica.io.formats import matrices
from dyadica.io.tabular import columns, frames, grids, readings
from dyadica.io.tabular.contents import Sample
from dyadica.io.tabular.readings import Reading
from dyadica.messages import InputError, say

LEAST_PLAIN_SQUARE = 6  # fewer edges, with their weights and times, make a square by chance


def _edges(nodes: pl.Series, sources: Any, targets: Any, weights: Any) -> pl.DataFrame:
    """From places among the nodes. One without an edge stays, by a loop of no weight."""
    alone = np.setdiff1d(np.arange(len(nodes)), np.concatenate([sources, targets]))
    return pl.DataFrame(
        {
            "source": nodes.gather(np.concatenate([sources, alone]).astype(np.int64)),
            "target": nodes.gather(np.concatenate([targets, alone]).astype(np.int64)),
            "weight": np.concatenate([weights, np.zeros(len(alone))]),
        }
    )


def numbered_nodes(count: int, first: int, as_text: bool) -> pl.Series:
    numbers = pl.int_range(first, first + count, eager=True)
    return numbers.cast(pl.String) if as_text else numbers


def from_matrix(matrix: Any, nodes: pl.Series) -> pl.DataFrame:
    from scipy import sparse

    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"An adjacency matrix must be square; this one has shape {matrix.shape}.")
    cells = sparse.csr_array(matrices.within_memory(matrix), dtype=np.float64, copy=True)
    cells.data[np.isnan(cells.data)] = 0
    cells.eliminate_zeros()
    # A symmetric matrix has each edge twice.
    cells = (cells if (cells != cells.T).nnz else sparse.triu(cells)).tocoo()
    say("read_as_adjacency", nodes=len(nodes))
    return _edges(nodes, cells.row, cells.col, cells.data)


def from_network(graph: Any, weight_col: str | None, keep_type: bool) -> pl.DataFrame:
    """An edge without the weight's attribute counts once."""
    places = {node: place for place, node in enumerate(graph)}
    if keep_type and all(isinstance(node, int | np.integer) for node in places):
        nodes = pl.Series(list(map(int, places)), dtype=pl.Int64)
    else:
        nodes = pl.Series(list(map(str, places)), dtype=pl.String)
    edges = list(graph.edges(data=True))
    attributes = sorted({str(key) for *_, data in edges for key in data})
    weight = next((name for tier in columns.named_for("weight", attributes) for name in tier), None)
    if weight_col is not None:
        weight = columns.given_column(attributes, "weight", weight_col)
    weights = [data.get(weight, 1) for *_, data in edges]
    if not all(isinstance(value, Real) for value in weights):
        weights = columns.as_numbers(pl.Series(weight, list(map(str, weights)))).to_list()
    say("read_as_network", nodes=len(nodes), weights=weight or "none")
    sources = [places[edge[0]] for edge in edges]
    targets = [places[edge[1]] for edge in edges]
    return _edges(nodes, sources, targets, np.array(weights, np.float64))


def _cells_and_label(table: pl.DataFrame) -> tuple[list[str], str | None]:
    """A table with a column too many for a square has the nodes' names in it."""
    if table.width == table.height:
        return table.columns, None
    label = "index" if "index" in table else table.columns[0]
    return [name for name in table.columns if name != label], label


def as_square(table: pl.DataFrame, sample: Sample) -> Reading[str]:
    """As many columns of numbers as there are rows, perhaps beside a column of names."""
    cells, label = _cells_and_label(table)

    def may_be_chance() -> bool:
        if len(cells) >= LEAST_PLAIN_SQUARE:
            return False
        if label is not None and set(table[label].cast(pl.String)) == set(cells):
            return False
        values = np.nan_to_num(grids.as_array(table, cells))
        is_regular = (values == values.T).all() or np.isin(values, (0, 1)).all()
        return len(cells) < 3 or not is_regular or (len(cells) == 3 and values.diagonal().any())

    demands = [
        ("is no square", lambda: len(cells) != table.height),
        ("has text", lambda: any(sample.number_shares[name] < 1 for name in cells)),
        ("is small and not symmetric", may_be_chance),
    ]
    objection = readings.first_objection(demands)
    return Reading("matrix", "an adjacency matrix", "--layout matrix", objection)


def from_square(table: pl.DataFrame, keep_type: bool) -> pl.DataFrame:
    cells, label = _cells_and_label(table)
    values = grids.as_array(table, cells)
    if label is None:
        is_counted = cells == frames.place_names(len(cells)) or (keep_type and cells[0] == "0")
        first = 0 if keep_type else 1
        nodes = numbered_nodes(len(cells), first, not keep_type) if is_counted else pl.Series(cells)
        return from_matrix(values, nodes)
    nodes = columns.as_ids(table[label], keep_type)
    if nodes.has_nulls() or nodes.is_duplicated().any():
        raise InputError(f"Each row of a matrix needs a name of its own in the column {label!r}.")
    names = nodes.cast(pl.String).to_list()
    if set(names) == set(cells):  # the columns may be in another order than the rows
        places = {name: place for place, name in enumerate(cells)}
        values = values[:, [places[name] for name in names]]
    return from_matrix(values, nodes)
