"""Communities in a network."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import polars as pl

from dyadica import report as reports
from dyadica.engine.devices import check_memory
from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import TINY, best_of
from dyadica.io.graphs import Graph, graph_of, read_edges
from dyadica.messages import InputError, check_integer, check_number, counted, say, silenced
from dyadica.models.clustering import count, spectral
from dyadica.models.registry import check_settings
from dyadica.schema import Column, Matrix, Size, Table, factors, private, public
from dyadica.tasks.base import Task, TaskState, needed
from dyadica.tasks.frames import ragged
from dyadica.tasks.numbering import CANDIDATES, asked_count, best_count, group_order, tried_counts
from dyadica.tasks.origin import Batch, Origin, settings_text
from dyadica.text import hashing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from dyadica.report.views.page import Page

DEFAULTS = {"regularization": 1.0, "n_init": 10}
NODES = {
    "node": Column("ids"),
    "community": Column("places", below="k", blanks=True),
    "degree": Column("amounts"),
}


class CommunitiesState(TaskState):
    k: int = public(Size("k"))
    n_nodes: int = public(Size("nodes"))
    n_edges: int = public(Size("edges"))
    modularity: float = public()
    nodes: pl.DataFrame = public(Table("nodes", NODES))
    weights: np.ndarray = public(factors("nodes k", 0))
    candidates: pl.DataFrame | None = public(CANDIDATES)
    edges: Sparse | None = private(Matrix("nodes nodes", 0))

    @property
    def holds_data(self) -> bool:
        return self.has("edges")


def _batch(graph: Graph) -> Batch:
    nodes, edges = hashing.of_strings(graph.nodes.cast(pl.String).to_list()), graph.edges
    return Batch.of(edges.by_entry(nodes) * nodes[edges.indices] * edges.data.view(np.uint32))


class Communities(Task):
    """Find groups of nodes that are tied more to each other than to the rest.

    It is regularised spectral clustering, and runs on the CPU.

    Parameters
    ----------
    n_communities
        How many, or "auto" to choose by modularity.
    random_state
        The seed. One seed gives one result.
    **settings
        `regularization` and `n_init`, as for `SpectralClustering`.
    """

    kind = "communities"
    state_class = CommunitiesState
    state: CommunitiesState

    def __init__(
        self,
        n_communities: int | str | None = "auto",
        *,
        random_state: int | None = 0,
        verbose: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__("spectral", random_state, verbose, DEFAULTS | settings)
        if (device := self.settings.pop("device", "cpu")) != "cpu":
            raise InputError(f"Communities runs on the CPU only; got device={device!r}.")
        check_settings("communities", self.settings, list(DEFAULTS))
        self.n_communities = asked_count(n_communities, "communities")
        check_number("regularization", self.settings["regularization"])
        check_integer("n_init", self.settings["n_init"])

    @classmethod
    def _unfitted_like(cls, state: CommunitiesState) -> Self:
        return cls(state.k, random_state=state.origin.seed, **state.origin.settings)

    @property
    def k(self) -> int:
        """The number of communities."""
        return self.state.k

    def fit(self, source: Any, **options: Any) -> Self:
        """Fit to a table or list of edges, a square adjacency matrix, or a NetworkX graph.

        Files may also be GML, GraphML, GEXF, Pajek, Matrix Market, or NetworkX's lists.

        The options are `source_col`, `target_col`, `weight_col`, `layout` ("table" or "matrix"),
        `encoding` and `header`.
        """
        with self._recording(source, options) as origin:
            graph = graph_of(read_edges(source, **options))
            self.state = self._fitted(
                origin.with_batch(_batch(graph)), graph, self.n_communities, None
            )
        return self

    def update(self, source: Any, **options: Any) -> Self:
        """Add edges and fit again. Each community takes the number of the one it resembles.

        The very edges of the fit or of an earlier update are passed over, with a note.
        """
        old = self.state
        known = Graph(old.nodes["node"], needed(old.edges))
        is_resent = False
        with self._recording(source, options, old.origin) as origin:
            edges = read_edges(source, **self._update_options(source, options))
            with silenced(), suppress(InputError):  # loops alone are no graph
                batch = _batch(graph_of(edges))
                origin = origin.with_batch(batch)
                is_resent = old.origin.has_taken(batch)
            if is_resent:
                say("edges_resent")
                return self
            graph = graph_of(edges, known)
            earlier = graph.nodes.replace_strict(
                known.nodes.cast(graph.nodes.dtype),
                old.nodes["community"].fill_null(-1),
                default=-1,
            )
            new = self._fitted(origin, graph, old.k, earlier.to_numpy())
        self.state = new.replaced(candidates=old.candidates)
        return self

    def _fitted(
        self, origin: Origin, graph: Graph, k: int | Literal["auto"], earlier: np.ndarray | None
    ) -> CommunitiesState:
        seed, size = self.random_state, len(graph.nodes)
        tied = np.flatnonzero(graph.edges.row_lengths)
        edges = spectral.undirected(graph.edges)[tied][:, tied]
        say("read_graph", nodes=size, edges=edges.nnz // 2)
        if len(tied) < size:
            say("nodes_without_edges", nodes=size - len(tied))
        most = min(count.MOST_CLUSTERS, len(tied) // 2) if k == "auto" else k
        if most > len(tied):
            raise InputError(
                f"With {counted(len(tied), 'node')} that have edges, "
                f"the largest valid k is {len(tied)}; got {k}."
            )
        # The eigensolver holds five blocks of float32, each a fifth wider than k.
        check_memory(24 * size * most, f"Finding {most:,} communities among {size:,} nodes")
        vectors = spectral.spectrum(
            edges, most, seed, spectral.CLUSTERING_TOL, self.settings["regularization"]
        )[1]
        candidates = None
        if k == "auto":
            tried = count.search(
                lambda k: spectral.modularity(
                    edges, spectral.labels_from_vectors(vectors, k, seed, 1)
                ),
                most,
            )
            k, candidates = best_count(tried, "modularity")
        labels = spectral.labels_from_vectors(vectors, k, seed, self.settings["n_init"])
        order = group_order(labels, k, None if earlier is None else earlier[tied])
        labels = np.argsort(order)[labels]
        weights, degrees = np.zeros((size, k), np.float32), np.zeros(size)
        degrees[tied] = edges.sum(axis=1)
        weights[tied] = spectral.ties(edges, labels, k) / degrees[tied, None]
        numbers = pl.repeat(None, size, dtype=pl.Int64, eager=True).scatter(tied, labels)
        nodes = pl.DataFrame({"node": graph.nodes, "community": numbers, "degree": degrees})
        return CommunitiesState(
            origin=origin,
            k=k,
            n_nodes=size,
            n_edges=edges.nnz // 2,
            modularity=float(spectral.modularity(edges, labels)),
            nodes=nodes,
            weights=weights,
            candidates=candidates,
            edges=graph.edges,
        )

    def _members(self) -> np.ndarray:
        """Nodes x communities: whether it is the node's own."""
        return self.state.nodes["community"].fill_null(-1).to_numpy()[:, None] == range(self.k)

    def assignments(self, overlap: float = 0.5) -> pl.DataFrame:
        """Each `node` with its own `community`, all its `communities`, and its `weights`.

        A weight is the share of the node's edges that lead into a community. Beside its own, a node
        belongs to those whose weight is at least `overlap` times its greatest. A node without edges
        has a null community and equal weights.
        """
        check_number("overlap", overlap, 0, 1)
        weights, members = self.state.weights.astype(np.float64), self._members()
        strong = (weights > 0) & (weights >= (overlap - 1e-6) * weights.max(axis=1, keepdims=True))
        ranks = np.where(members, 2, np.where(strong, weights, -1))
        order = np.argsort(-ranks, axis=1, kind="stable")[:, : (members | strong).sum(axis=1).max()]
        order[np.take_along_axis(ranks, order, axis=1) < 0] = -1
        weights[~weights.any(axis=1)] = 1
        return self.state.nodes.select(
            "node",
            "community",
            communities=ragged(pl.Series(np.arange(self.k)), order),
            weights=pl.Series(weights / weights.sum(axis=1, keepdims=True)).arr.to_list(),
        )

    def mixtures(self) -> pl.DataFrame:
        """The same as `assignments`."""
        return self.assignments()

    def memberships(self, overlap: float = 0.5) -> pl.DataFrame:
        """A row for each community of each node: `node`, `community`, `weight`, `main`."""
        table = self.assignments(overlap).drop_nulls("community").explode("communities")
        return table.select(
            "node",
            community="communities",
            weight=pl.col("weights").list.get(pl.col("communities")),
            main=pl.col("community") == pl.col("communities"),
        )

    def describe(self, n: int = 5) -> pl.DataFrame:
        """Each `community` with its `size`, its `cohesion` and its n best-tied `members`.

        Cohesion is the share of its nodes' edges that stay inside it.
        """
        check_integer("n", n)
        nodes, members = self.state.nodes, self._members()
        degrees = nodes["degree"].to_numpy()[:, None] * members
        inside = degrees * self.state.weights
        best = best_of(np.ascontiguousarray(np.where(members, inside, -np.inf).T), n)[0]
        return pl.DataFrame(
            {
                "community": range(self.k),
                "size": members.sum(axis=0),
                "cohesion": inside.sum(axis=0) / (degrees.sum(axis=0) + TINY),
                "members": ragged(nodes["node"], best),
            }
        )

    def candidates(self) -> pl.DataFrame:
        """What "auto" tried: `k`, its `modularity`, and `chosen`."""
        return tried_counts(self.state.candidates)

    def overview(self) -> pl.DataFrame:
        """The same as `describe`."""
        return self.describe()

    def _summary(self) -> dict[str, object]:
        state = self.state
        return {
            "communities": state.k,
            "nodes": f"{state.n_nodes:,}",
            "edges": f"{state.n_edges:,}",
            "modularity": f"{state.modularity:.3f}",
            "holds your data": "yes: ids and edges" if state.holds_data else "ids, but no edges",
            "settings": settings_text(state.origin.settings),
        }

    def _page(self, data: bool, **options: Any) -> "Page":
        return reports.communities.page(self, data)

    def plot(self) -> "Figure":
        """The same as `plot_graph`."""
        return self.plot_graph()

    def plot_graph(self) -> "Figure":
        """The graph, coloured by community."""
        return reports.communities.plot_graph(self)
