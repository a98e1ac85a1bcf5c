"""Edge lists, adjacency matrices and graph files as an undirected graph, with its nodes' ids."""

import re
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.io import files
from dyadica.io.formats import matrices, networks
from dyadica.io.options import Options
from dyadica.io.tabular import columns, frames, grids, pairs, readings, tables
from dyadica.io.tabular.contents import Sample
from dyadica.io.tabular.ids import numbered
from dyadica.io.tabular.readings import Objection, Reading, Roles
from dyadica.messages import InputError, check_choice, listing, say

COMMENTS = re.compile(r"(?:\s*[#%](?:[ \t%#].*)?\r?\n)*")  # with which published lists open


class Graph(NamedTuple):
    nodes: pl.Series  # in sorted order, so that the order of the edges does not matter
    edges: Sparse  # symmetric, without loops


@dataclass(frozen=True)
class EdgeOptions(Options):
    subject = "a graph"

    source_col: str | None = None
    target_col: str | None = None
    weight_col: str | None = None
    layout: str = "auto"
    encoding: str = "utf-8"
    header: bool | None = None

    def __post_init__(self) -> None:
        check_choice("layout", self.layout, ("auto", "table", "matrix"))

    @property
    def table_options(self) -> tables.TableOptions:
        given = self.source_col, self.target_col, self.weight_col
        names = [str(name) for name in given if name]
        return tables.TableOptions(self.encoding, self.header, names, spaces=True)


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


def _from_matrix(matrix: Any, nodes: pl.Series) -> pl.DataFrame:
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


def _numbers(count: int, first: int, as_text: bool) -> pl.Series:
    numbers = pl.int_range(first, first + count, eager=True)
    return numbers.cast(pl.String) if as_text else numbers


def _from_network(graph: Any, options: EdgeOptions, keep_type: bool) -> pl.DataFrame:
    """From a NetworkX graph. An edge without the weight's attribute counts once."""
    places = {node: place for place, node in enumerate(graph)}
    are_whole = keep_type and all(isinstance(node, int | np.integer) for node in places)
    nodes = pl.Series(
        [int(n) if are_whole else str(n) for n in places], dtype=None if places else pl.String
    )
    edges = list(graph.edges(data=True))
    attributes = sorted({str(key) for *_, data in edges for key in data})
    named = (name for name in attributes if columns.is_named_for(name, "weight"))
    weight = max(named, key=lambda name: name == "weight", default=None)
    if options.weight_col is not None:
        weight = columns.given_column(attributes, "weight", options.weight_col)
    weights = [data.get(weight, 1) for *_, data in edges]
    if not all(isinstance(value, Real) for value in weights):
        weights = columns.as_numbers(pl.Series(weight, list(map(str, weights)))).to_list()
    say("read_as_network", nodes=len(nodes), weights=weight or "none")
    sources, targets = ([places[edge[end]] for edge in edges] for end in (0, 1))
    return _edges(nodes, sources, targets, np.array(weights, np.float64))


def _as_matrix(table: pl.DataFrame, sample: Sample) -> Reading[tuple[str, ...] | None]:
    """As many columns of numbers as there are rows, perhaps beside a column of names."""
    labels = [name for name in ("index", table.columns[0]) if name in table][:1]
    cells = tuple(
        name for name in table.columns if table.width == table.height or name not in labels
    )
    objection = None
    if len(cells) != table.height or any(sample.number_shares[name] < 1 for name in cells):
        objection = Objection("is no square of numbers")
    elif len(cells) < 6:  # so few edges, with their weights and times, make a square by chance
        values = np.nan_to_num(grids.as_array(table, cells))
        named = len(cells) < table.width and set(table[labels[0]].cast(pl.String)) == set(cells)
        mirrored = len(cells) > 2 and (values == values.T).all() and not values.diagonal().any()
        objection = None if named or mirrored else Objection("is not symmetric")
    return Reading(cells, "an adjacency matrix", "--layout matrix", objection)


def _from_square(table: pl.DataFrame, cells: tuple[str, ...], keep_type: bool) -> pl.DataFrame:
    values = grids.as_array(table, cells)
    if labels := [name for name in table.columns if name not in set(cells)]:
        nodes = columns.as_ids(table[labels[0]], keep_type)
        names = nodes.cast(pl.String).to_list()
        if set(names) == set(cells):  # the columns may be in another order than the rows
            places = {name: place for place, name in enumerate(cells)}
            values = values[:, [places[name] for name in names]]
        elif nodes.has_nulls() or nodes.is_duplicated().any():
            raise InputError(f"Each row of the matrix needs a name of its own in {labels[0]!r}.")
    elif table.columns == frames.place_names(table.width) or (
        keep_type and table.columns[0] == "0"
    ):
        nodes = _numbers(len(values), int(not keep_type), not keep_type)
    else:
        nodes = pl.Series(cells)
    return _from_matrix(values, nodes)


def _likeness(one: pl.Series, other: pl.Series) -> float:
    """How far two columns draw on the same values, from 0 to 1."""
    every = pl.concat([one, other]).n_unique()
    return (one.n_unique() + other.n_unique() - every) / every


def _nameless_ends(sample: Sample) -> Roles:
    """The first two columns, unless the first is the time or the number of each edge."""
    first = Reading(("1", "2"), "", "--source-col 1 --target-col 2")
    proposals = [first]
    if len(sample.names) > 2 and (sample["1"].is_date or sample["1"].never_falls):
        leading, second, third = sample.opening("1", "2", "3")
        apart = _likeness(second, third) > max(0.25, 3 * _likeness(leading, second))
        shifted = sample["1"].is_date or (sample["1"].is_time and not sample["2"].is_time)
        if shifted or (apart and not sample["3"].is_rating_scale):
            proposals = [Reading(("2", "3"), "", "--source-col 2 --target-col 3")]
        elif (
            sample["1"].rises_evenly
            and not sample["3"].is_rating_scale
            and not sample["3"].is_fractional
        ):
            proposals = [
                Reading(("1", "2"), "column 1 holds nodes", "--source-col 1 --target-col 2"),
                Reading(("2", "3"), "column 1 numbers the edges", "--source-col 2 --target-col 3"),
            ]
    problem = "Cannot tell which columns hold the ends of the edges."
    chosen = readings.settle(proposals, sample, lambda _: problem) or first
    return dict(zip(("source", "target"), chosen.choice, strict=True))


def _edge_roles(sample: Sample, options: EdgeOptions) -> Roles:
    ends: Roles = {"source": options.source_col, "target": options.target_col}
    if not sample.has_header and not any(ends.values()):
        ends = _nameless_ends(sample)
    given = readings.given_roles(sample, ends | {"weight": options.weight_col})
    weight = given.get("weight")
    if options.weight_col is None and sample.has_header:
        weight = readings.choose_column(sample, "weight", given.values())
    found = pairs.two_columns(sample, ends, weight)
    if options.weight_col is None and not sample.has_header:
        after = max(sample.names.index(str(name)) for name in found.values()) + 1
        numeric = (n for n in sample.names[after : after + 1] if sample[n].is_numeric)
        weight = next((name for name in numeric if not sample[name].is_time), None)
    return found | {"weight": weight}


def _from_table(table: pl.DataFrame, options: EdgeOptions, keep_type: bool) -> pl.DataFrame:
    if table.width < 2:
        raise InputError(f"An edge list needs two columns; got {listing(table.columns)}.")
    sample = Sample.of(table)
    if options.layout != "table" and not (options.source_col or options.target_col):
        square = _as_matrix(table, sample)
        if square.objection is None or options.layout == "matrix":
            return _from_square(table, square.choice or (), keep_type)
        if table.width > 8 and not sample.not_numeric(table.columns) and not sample.has_header:
            raise readings.refusal(
                f"A table of {table.height:,} x {table.width:,} numbers is neither a list of edges "
                "nor a square adjacency matrix.",
                sample.first_rows(),
                [Reading(None, "its first two columns are the ends", "--layout table")],
            )
    found = _edge_roles(sample, options)
    columns.say_roles(found, table.columns)
    edges = pl.DataFrame(
        {role: columns.as_ids(table[str(found[role])], keep_type) for role in ("source", "target")}
    )
    weight = found["weight"]
    return edges.with_columns(weight=1.0 if weight is None else columns.as_numbers(table[weight]))


def _from_files(paths: list[Path], options: EdgeOptions) -> pl.DataFrame:
    def is_wanted(path: Path) -> bool:
        listed = files.suffix_of(path) in (".edges", ".edgelist")
        return (
            listed or tables.is_table(path) or networks.is_network(path) or matrices.is_matrix(path)
        )

    edges = []
    parts = {}
    for path in pairs.files_of(paths, is_wanted):
        if matrices.is_matrix(path):
            matrix = matrices.read_matrix(path)
            if hasattr(matrix, "nnz") or matrix.shape[1] > 3:
                nodes = _numbers(matrix.shape[0], matrices.first_number(path), as_text=True)
                edges.append(_from_matrix(matrix, nodes))
            else:
                parts[path] = frames.of_rows(matrix)
            continue
        is_text = not tables.is_binary_table(path) and not networks.is_network(path)
        text = files.read_text(path, options.encoding) if is_text else None
        if networks.is_network(path) or (text and networks.has_edge_data(text)):
            graph = networks.read_network(path, options.encoding)
            edges.append(_from_network(graph, options, keep_type=False))
        else:
            text = text and text[COMMENTS.match(text).end() :]  # type: ignore[union-attr]
            parts[path] = tables.read_table(path, options.table_options, text)
    edges += [_from_table(pairs.joined(parts), options, keep_type=False)] if parts else []
    return pl.concat(edges)


def read_edges(source: Any, **given: Any) -> pl.DataFrame:
    """`source`, `target` and `weight`. `EdgeOptions` lists the options.

    The source is files, a frame, a list of pairs or triples, a square matrix or a NetworkX graph.
    """
    options = EdgeOptions(**given)
    if (paths := tables.as_paths(source)) is not None:
        edges = _from_files(paths, options)
    elif hasattr(source, "nodes") and hasattr(source, "edges"):
        edges = _from_network(source, options, keep_type=True)
    elif hasattr(source, "nnz") or (
        isinstance(source, np.ndarray)
        and source.ndim == 2
        and source.shape[0] == source.shape[1] > 5
    ):
        edges = _from_matrix(source, _numbers(source.shape[0], 0, as_text=False))
    else:
        table = pairs.from_memory(source, "Edges")
        if table.columns == ["1", "2", "3"] and isinstance(table.dtypes[2], pl.Struct):
            table = frames.renamed(table, ["source", "target", "data"]).unnest("data")
        edges = _from_table(table, options, keep_type=True)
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
    if loops := int(((rows == others) & (weights > 0)).sum()):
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
