"""Edge lists, adjacency matrices and graph files as an undirected graph, with its nodes' ids."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.io import adjacency, files
from dyadica.io.formats import matrices, networks, records
from dyadica.io.options import Options
from dyadica.io.tabular import columns, frames, grids, pairs, readings, tables
from dyadica.io.tabular.contents import Sample, overlap
from dyadica.io.tabular.ids import numbered
from dyadica.io.tabular.readings import Objection, Reading, Roles
from dyadica.messages import InputError, check_choice, listing, say

COMMENTS = re.compile(r"\A(?:\s*[#%](?:[ \t%#].*)?\r?\n)*")  # with which published lists open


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


def _likeness(one: pl.Series, other: pl.Series) -> float:
    """How far two columns draw on the same values, from 0 to 1."""
    every = pl.concat([one, other]).n_unique()
    return (one.n_unique() + other.n_unique() - every) / every


def _nameless_ends(sample: Sample) -> Roles:
    """The first two columns, unless the first is the time or the number of each edge."""
    plain = Reading(("1", "2"), "column 1 holds nodes", "--source-col 1 --target-col 2")
    shifted = Reading(("2", "3"), "it counts or times the edges", "--source-col 2 --target-col 3")
    proposals = [plain]
    if len(sample.names) > 2 and (sample["1"].is_date or sample["1"].never_falls):
        first, second, third = (sample[name] for name in "123")
        leading, sources, targets = sample.opening("1", "2", "3")
        is_time = first.is_date or (first.is_time and not second.is_time)
        is_weight = third.is_rating_scale or third.is_fractional
        are_alike = _likeness(sources, targets) > max(0.25, 3 * _likeness(leading, sources))
        if is_time or (are_alike and overlap(leading, sources) < 0.5 and not is_weight):
            proposals = [shifted]
        elif first.rises_evenly and not is_weight:
            proposals = [plain, shifted]
    problem = "Cannot tell which columns hold the ends of the edges."
    chosen = readings.settle(proposals, sample, lambda _: problem) or plain
    return dict(zip(("source", "target"), chosen.choice, strict=True))


def _edge_roles(sample: Sample, options: EdgeOptions) -> Roles:
    options = options.as_before(sample.names)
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


def _layout_of(table: pl.DataFrame, sample: Sample, options: EdgeOptions) -> str:
    if options.layout != "auto":
        return options.layout
    if options.source_col or options.target_col:
        return "table"
    is_grid = (
        table.width > 3
        and not sample.has_header
        and not sample.not_numeric(table.columns)
        and (table.width > 8 or grids.as_ticks(table.head(100)) is not None)
    )
    objection = Objection("is a grid of numbers") if is_grid else None
    listed = Reading("table", "each row is an edge", "--layout table", objection, rank=1)
    if chosen := readings.settle([adjacency.as_square(table, sample), listed], sample):
        return chosen.choice
    raise readings.refusal(
        f"A table of {table.height:,} x {table.width:,} numbers is neither a list of edges nor a "
        "square adjacency matrix.",
        sample.first_rows(),
        [listed, Reading("matrix", "the first row names the nodes", "--header")],
    )


def _from_table(table: pl.DataFrame, options: EdgeOptions, keep_type: bool) -> pl.DataFrame:
    if table.width < 2:
        raise InputError(f"An edge list needs two columns; got {listing(table.columns)}.")
    sample = Sample.of(table)
    if _layout_of(table, sample, options) == "matrix":
        return adjacency.from_square(table, keep_type)
    found = _edge_roles(sample, options)
    columns.say_roles(found, table.columns)
    edges = pl.DataFrame(
        {role: columns.as_ids(table[str(found[role])], keep_type) for role in ("source", "target")}
    )
    weight = found["weight"]
    return edges.with_columns(weight=1.0 if weight is None else columns.as_numbers(table[weight]))


def _holds_a_graph(path: Path) -> bool:
    is_list = files.suffix_of(path) in (".edges", ".edgelist") or tables.is_table(path)
    return is_list or networks.is_network(path) or matrices.is_matrix(path)


def _from_file(path: Path, options: EdgeOptions) -> tuple[pl.DataFrame, bool]:
    """Its edges and True, or its table and False."""
    if matrices.is_matrix(path):
        matrix = matrices.read_matrix(path)
        if not hasattr(matrix, "nnz") and matrix.shape[1] <= 3:
            return frames.of_rows(matrix), False
        nodes = adjacency.numbered_nodes(matrix.shape[0], matrices.first_number(path), as_text=True)
        return adjacency.from_matrix(matrix, nodes), True
    if tables.is_binary_table(path):
        return tables.read_table(path, options.table_options), False
    if not networks.is_network(path):
        text = COMMENTS.sub("", files.read_text(path, options.encoding), count=1)
        if records.holds_json(text, path) or not networks.has_edge_data(text):
            return tables.read_table(path, options.table_options, text), False
    graph = networks.read_network(path, options.encoding)
    return adjacency.from_network(graph, options.weight_col, keep_type=False), True


def _from_files(paths: list[Path], options: EdgeOptions) -> pl.DataFrame:
    read = {path: _from_file(path, options) for path in pairs.files_of(paths, _holds_a_graph)}
    edges = [frame for frame, has_edges in read.values() if has_edges]
    if parts := {path: frame for path, (frame, has_edges) in read.items() if not has_edges}:
        edges.append(_from_table(pairs.joined(parts), options, keep_type=False))
    return pl.concat(edges)


def _from_memory(source: Any, options: EdgeOptions) -> pl.DataFrame:
    if hasattr(source, "nodes") and hasattr(source, "edges"):
        return adjacency.from_network(source, options.weight_col, keep_type=True)
    is_array = isinstance(source, np.ndarray) and source.ndim == 2 and source.dtype.kind in "biuf"
    is_square = is_array and len(source) == source.shape[1] >= adjacency.LEAST_PLAIN_SQUARE
    if hasattr(source, "nnz") or (is_square and options.layout != "table"):
        return adjacency.from_matrix(source, adjacency.numbered_nodes(source.shape[0], 0, False))
    table = pairs.from_memory(source, "Edges")
    if table.columns == ["1", "2", "3"] and isinstance(table.dtypes[2], pl.Struct):  # attributes
        table = frames.renamed(table, ["source", "target", "data"]).unnest("data")
    return _from_table(table, options, keep_type=True)


def read_edges(source: Any, **given: Any) -> pl.DataFrame:
    """`source`, `target` and `weight`. `EdgeOptions` lists the options.

    The source is files, a frame, a list of pairs or triples, a square matrix or a NetworkX graph.
    """
    options = EdgeOptions(**given)
    paths = tables.as_paths(source)
    edges = _from_memory(source, options) if paths is None else _from_files(paths, options)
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
