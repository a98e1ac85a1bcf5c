"""Communities, as frames for their page and their plot."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from dyadica.engine.operations import TINY, best_of
from dyadica.messages import counted
from dyadica.models.clustering.spectral import undirected
from dyadica.report import listed
from dyadica.report.sampling import sampled, within_bytes
from dyadica.report.views import colours, layout
from dyadica.report.views.page import Page, clipped
from dyadica.tasks.communities import Communities, CommunitiesState
from dyadica.tasks.frames import ragged

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_NODES, MOST_EDGES, LINKS, LONGEST_NAME = 1500, 20_000, 5, 200
BUDGET_BYTES, BYTES_BESIDE_NAME = 2_700_000, 30


def _flows(state: CommunitiesState) -> np.ndarray:
    """Communities x communities: the weight of the edges between each two."""
    nodes = state.nodes
    communities, degrees = nodes["community"].fill_null(0).to_numpy(), nodes["degree"].to_numpy()
    return np.stack([np.bincount(communities, degrees * to, state.k) for to in state.weights.T])


def _ranked(state: CommunitiesState) -> pl.DataFrame:
    """Nodes with their `row` and the weight `inside`, by turns: each community's best tied first.

    Any first few are a fair sample. Those without edges come last.
    """
    nodes = state.nodes.with_row_index("row")
    own = state.weights[nodes["row"], nodes["community"].fill_null(0)]
    nodes = nodes.with_columns(inside=own * nodes["degree"].to_numpy())
    nodes = nodes.sort("inside", "row", descending=[True, False])
    turn = (pl.int_range(pl.len()) / pl.len()).over("community")
    return nodes.sort(pl.col("community").is_null(), turn, "community")


def _drawn(state: CommunitiesState, ranked: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The first nodes' `community`, `x` and `y`, and the edges between them."""
    nodes = ranked.drop_nulls("community")
    sizes = np.bincount(nodes["community"], minlength=state.k)
    nodes = nodes.head(MOST_NODES)
    rows, ends = nodes["row"].to_numpy(), np.zeros((0, 2), np.int64)
    if state.edges is not None:
        ends = np.column_stack(undirected(state.edges)[rows][:, rows].nonzero())
        ends = ends[ends[:, 0] < ends[:, 1]]
    flows = _flows(state)
    closeness = flows / (np.outer(flows.sum(axis=0), flows.sum(axis=0)) + TINY)
    points = layout.grouped(nodes["community"].to_numpy(), ends, closeness, sizes)
    places = pl.from_numpy(points.astype(np.float32), ["x", "y"], orient="row")
    ends = ends[np.sort(sampled(len(ends), MOST_EDGES, state.origin.seed))]
    edges = pl.DataFrame({"source": ends[:, 0], "target": ends[:, 1]})
    return places.with_columns(nodes["community"]), edges


def _directory(state: CommunitiesState, ranked: pl.DataFrame) -> pl.DataFrame:
    """As many nodes as fit, each with its `neighbours` and where its edges lead."""
    nodes = ranked.head(BUDGET_BYTES // BYTES_BESIDE_NAME)
    rows = nodes["row"].to_numpy()
    nodes = nodes.select(
        clipped(pl.col("node"), LONGEST_NAME),
        "community",
        pl.col("degree", "inside").round_sig_figs(6),
        **listed.strongest(state.weights[rows]),
    )
    if state.edges is not None:
        nodes = nodes.with_columns(neighbours=state.edges.row_lengths[rows])
    return within_bytes(nodes, BUDGET_BYTES, BYTES_BESIDE_NAME + 9 * pl.col("groups").list.len())


def page(task: Communities, data: bool = True) -> Page:
    state = task.state
    ranked = _ranked(state)
    # Even without ids, a node can be told by its edges.
    drawn, edges = _drawn(state if data else state.replaced(edges=None), ranked)
    flows, numbers = _flows(state), range(state.k)
    inside = np.trace(flows) / flows.sum()
    flows /= flows.sum(axis=0) + TINY
    np.fill_diagonal(flows, 0)
    links, shares = best_of(np.where(flows > 0, flows, -np.inf).T, LINKS)
    names = pl.col("members").list.eval(clipped(pl.element(), LONGEST_NAME))
    groups = task.describe().with_columns(
        members=names if data else names.list.head(0),
        colour=pl.Series(map(colours.colour_of, numbers)),
        shape=pl.Series(map(colours.shape_of, numbers)),
        links=ragged(pl.Series(numbers), links),
        flows=listed.lists(shares.round(3), links >= 0),
    )
    frames = {
        "groups": groups,
        "nodes": _directory(state, ranked) if data else None,
        "drawn": drawn,
        "edges": edges,
        "total": state.n_nodes,
        "weighted": not np.isclose(state.nodes["degree"].to_numpy().sum(), 2 * state.n_edges)
        or (state.edges is not None and bool((state.edges.data != 1).any())),
    }
    text = {
        "n_edges": state.n_edges,
        "inside": inside,
        "modularity": state.modularity,
        "has_edges": data and task.holds_data,
    }
    found = "1 community" if state.k == 1 else f"{state.k:,} communities"
    return Page("communities", f"{found} in {counted(state.n_nodes, 'node')}", frames, text)


def plot_graph(task: Communities) -> "Figure":
    from dyadica.report.views import plots

    return plots.graph(*_drawn(task.state, _ranked(task.state)))
