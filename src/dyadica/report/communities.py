"""Communities, as frames for their page and their plot."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from dyadica.engine.operations import TINY, best_of
from dyadica.messages import counted
from dyadica.models.clustering.spectral import undirected
from dyadica.report import listed
from dyadica.report.sampling import sampled
from dyadica.report.views import colours, layout
from dyadica.report.views.page import Page, clipped
from dyadica.tasks.communities import Communities, CommunitiesState
from dyadica.tasks.frames import ragged

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_NODES, MOST_EDGES, LINKS, LONGEST_NAME = 1500, 20_000, 5, 80


def _flows(state: CommunitiesState) -> np.ndarray:
    """Communities x communities: the weight of the edges between each two."""
    nodes = state.nodes
    communities, degrees = nodes["community"].fill_null(0).to_numpy(), nodes["degree"].to_numpy()
    return np.stack([np.bincount(communities, degrees * to, state.k) for to in state.weights.T])


def _drawn(state: CommunitiesState) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Nodes with their places, and the edges between them. Of many nodes, the best tied."""
    nodes = state.nodes.with_row_index("row").drop_nulls("community")
    inside = state.weights[nodes["row"], nodes["community"]] * nodes["degree"].to_numpy()
    nodes = nodes.with_columns(inside=inside)
    nodes = nodes.sort("community", "inside", "row", descending=[False, True, False])
    sizes = np.bincount(nodes["community"], minlength=state.k)
    quota = (pl.len() * min(1, MOST_NODES / len(nodes))).ceil()
    nodes = nodes.filter((pl.int_range(pl.len()) < quota).over("community"))
    rows, ends = nodes["row"].to_numpy(), np.zeros((0, 2), np.int64)
    if state.edges is not None:
        ends = np.column_stack(undirected(state.edges)[rows][:, rows].nonzero())
        ends = ends[ends[:, 0] < ends[:, 1]]
    flows = _flows(state)
    closeness = flows / (np.outer(flows.sum(axis=0), flows.sum(axis=0)) + TINY)
    points = layout.grouped(nodes["community"].to_numpy(), ends, closeness, sizes)
    nodes = nodes.hstack(pl.from_numpy(points.astype(np.float32), ["x", "y"], orient="row"))
    ends = ends[np.sort(sampled(len(ends), MOST_EDGES, state.origin.seed))]
    return nodes.drop("inside"), pl.DataFrame({"source": ends[:, 0], "target": ends[:, 1]})


def page(task: Communities, data: bool = True) -> Page:
    state = task.state
    nodes, edges = _drawn(state)
    flows, numbers = _flows(state), range(state.k)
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
    name = clipped(pl.col("node"), LONGEST_NAME) if data else pl.lit("A node")
    weights = state.weights[nodes["row"].to_numpy()]
    nodes = nodes.drop("row").with_columns(node=name, **listed.strongest(weights))
    frames = {"groups": groups, "nodes": nodes, "edges": edges}
    text = {
        "counts": {
            "nodes": state.n_nodes,
            "edges": state.n_edges,
            "modularity": state.modularity,
            "k": state.k,
        },
        "named": data,
        "has_edges": task.holds_data,
    }
    found = "1 community" if state.k == 1 else f"{state.k:,} communities"
    return Page("communities", f"{found} in {counted(state.n_nodes, 'node')}", frames, text)


def plot_graph(task: Communities) -> "Figure":
    from dyadica.report.views import plots

    return plots.graph(*_drawn(task.state))
