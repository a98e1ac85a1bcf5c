"""Communities in a network."""

from typing import Any, Self

import numpy as np
import polars as pl

from dyadica.engine.devices import check_memory, with_client
from dyadica.engine.operations import TINY, best_of
from dyadica.io.graphs import Graph, graph_of, read_edges
from dyadica.messages import DyadicaError, check_integer, check_number, counted, note, warn
from dyadica.models.clustering import count, spectral
from dyadica.tasks.base import Task, check_names, keeps_notes, ragged, settings_text
from dyadica.tasks.numbering import asked_count, best_count, group_order, tried_counts

DEFAULTS = {"regularization": 1.0, "n_init": 10}


class Communities(Task):
    """Find groups of nodes that are tied more to each other than to the rest.

    It is regularised spectral clustering, and runs on the CPU.

    Parameters
    ----------
    n_communities : how many, or "auto" to choose by modularity.
    random_state : the seed. One seed gives one result.
    **settings : `regularization` and `n_init`, as for `SpectralClustering`.
    """

    kind = "communities"
    _user_data = ("edges",)

    def __init__(
        self,
        n_communities: int | str | None = "auto",
        *,
        random_state: int | None = 0,
        verbose: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__(random_state, verbose)
        settings = with_client(settings)
        if (device := settings.pop("device", "cpu")) != "cpu":
            raise DyadicaError(f"Communities runs on the CPU only; got device={device!r}.")
        check_names("communities", settings, list(DEFAULTS))
        self.n_communities = asked_count(n_communities, "communities")
        self.settings: dict[str, Any] = DEFAULTS | settings
        check_number("regularization", self.settings["regularization"])
        check_integer("n_init", self.settings["n_init"])

    @classmethod
    def _from_facts(cls, facts: dict[str, Any]) -> Self:
        return cls(facts["k"], random_state=facts["seed"], **facts["settings"])

    @property
    def k(self) -> int:
        return int(self.facts["k"])

    @keeps_notes
    def fit(self, source: Any, **options: Any) -> Self:
        """Fit to an edge list: files, a frame, or a list of pairs or of triples with a weight.

        The options are `source_col`, `target_col`, `weight_col`, `encoding` and `header`.
        """
        return self._fit(graph_of(read_edges(source, **options)), self.n_communities, None)

    @keeps_notes
    def update(self, source: Any, **options: Any) -> Self:
        """Add edges and fit again. Each community takes the number of the one it resembles."""
        nodes = self._part("nodes")
        graph = graph_of(read_edges(source, **options), Graph(nodes["node"], self._part("edges")))
        earlier = graph.nodes.replace_strict(
            nodes["node"].cast(graph.nodes.dtype), nodes["community"].fill_null(-1), default=-1
        )
        return self._fit(graph, self.k, earlier.to_numpy())

    def _fit(self, graph: Graph, k: Any, earlier: np.ndarray | None) -> Self:
        tied, seed, candidates = np.flatnonzero(graph.edges.row_lengths), self.random_state, None
        edges, size = spectral.undirected(graph.edges)[tied][:, tied], len(graph.nodes)
        note(f"Read {counted(size, 'node')} and {counted(edges.nnz // 2, 'edge')}.")
        if len(tied) < size:
            warn(f"No edge, and so no community, for {counted(size - len(tied), 'node')}.")
        most = min(count.MOST_CLUSTERS, len(tied) // 2) if k == "auto" else k
        if most > len(tied):
            raise DyadicaError(
                f"With {counted(len(tied), 'node')} that have edges, "
                f"the largest valid k is {len(tied)}; got {k}."
            )
        # The eigensolver holds five blocks of float32, each a fifth wider than k.
        check_memory(24 * size * most, f"Finding {most:,} communities among {size:,} nodes")
        vectors = spectral.spectrum(
            edges, most, seed, spectral.CLUSTERING_TOL, self.settings["regularization"]
        )[1]
        if k == "auto":
            tried = count.search(
                lambda k: spectral.modularity(edges, spectral.cut(vectors, k, seed, 1)), most
            )
            k, candidates = best_count(tried, "modularity")
        labels = spectral.cut(vectors, k, seed, self.settings["n_init"])
        labels = np.argsort(group_order(labels, k, None if earlier is None else earlier[tied]))[
            labels
        ]
        weights, degrees = np.zeros((size, k), np.float32), np.zeros(size)
        degrees[tied] = edges.sum(axis=1)
        weights[tied] = spectral.ties(edges, labels, k) / degrees[tied, None]
        numbers = pl.repeat(None, size, dtype=pl.Int64, eager=True).scatter(tied, labels)
        nodes = pl.DataFrame({"node": graph.nodes, "community": numbers, "degree": degrees})
        facts = {"k": k, "nodes": size, "edges": edges.nnz // 2, "settings": self.settings}
        self._become(
            facts | {"modularity": spectral.modularity(edges, labels)},
            {"nodes": nodes, "weights": weights, "edges": graph.edges, "candidates": candidates},
        )
        return self

    def _members(self) -> np.ndarray:
        """Nodes x communities: whether it is the node's own."""
        return self._part("nodes")["community"].fill_null(-1).to_numpy()[:, None] == range(self.k)

    def assignments(self, overlap: float = 0.5) -> pl.DataFrame:
        """Each `node` with its own `community`, all its `communities`, and its `weights`.

        A weight is the share of the node's edges that lead into a community. Beside its own, a node
        belongs to those whose weight is at least `overlap` times its greatest. A node without edges
        has a null community and equal weights.
        """
        check_number("overlap", overlap, 0, 1)
        weights, own = self._part("weights").astype(np.float64), self._members()
        strong = (weights > 0) & (weights >= (overlap - 1e-6) * weights.max(axis=1, keepdims=True))
        ranks = np.where(own, 2, np.where(strong, weights, -1))
        order = np.argsort(-ranks, axis=1, kind="stable")[:, : (own | strong).sum(axis=1).max()]
        order[np.take_along_axis(ranks, order, axis=1) < 0] = -1
        weights[~weights.any(axis=1)] = 1
        return self._part("nodes").select(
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
        nodes, own = self._part("nodes"), self._members()
        degrees = nodes["degree"].to_numpy()[:, None] * own
        inside = degrees * self._part("weights")
        best = best_of(np.ascontiguousarray(np.where(own, inside, -np.inf).T), n)[0]
        return pl.DataFrame(
            {
                "community": range(self.k),
                "size": own.sum(axis=0),
                "cohesion": inside.sum(axis=0) / (degrees.sum(axis=0) + TINY),
                "members": ragged(nodes["node"], best),
            }
        )

    def candidates(self) -> pl.DataFrame:
        """What "auto" tried: `k`, its `modularity`, and `chosen`."""
        return tried_counts(self)

    def _summary(self) -> dict[str, Any]:
        facts = self.facts
        return {
            "communities": self.k,
            "nodes": f"{facts['nodes']:,}",
            "edges": f"{facts['edges']:,}",
            "modularity": f"{facts['modularity']:.3f}",
            "holds your data": "yes: ids and edges" if self.holds_data else "ids, but no edges",
            "settings": settings_text(facts["settings"]),
        }
