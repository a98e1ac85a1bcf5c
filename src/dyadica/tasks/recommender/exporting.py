"""A recommender as one table, from which another system can rank as it does."""

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.models.ranking.base import strengths
from dyadica.models.ranking.blend.memory import MEMORIES
from dyadica.models.ranking.scorers import FactorScorer, NeighbourScorer
from dyadica.tasks.recommender.state import Histories, RecommenderState


def _vectors(
    state: RecommenderState, scorer: FactorScorer, users: Histories | None
) -> pl.DataFrame:
    sides = {"item": (state.item_directory.ids, scorer.H)}
    if users is not None:
        sides["user"] = state.user_directory.ids, users.W
    parts = [
        pl.DataFrame({"id": ids, "vector": vectors}).select(pl.lit(kind).alias("kind"), pl.all())
        for kind, (ids, vectors) in sides.items()
    ]
    return pl.concat(parts, how="vertical_relaxed").with_columns(pl.col("vector").arr.to_list())


def _memories(state: RecommenderState) -> pl.Series:
    """The name of each channel."""
    if not state.ranker.model.reads_events:
        return pl.Series(["lasting"])
    return pl.Series([*(MEMORIES[at] for at in state.ranker.learned["memories"]), "own"])


def _neighbours(
    state: RecommenderState, scorer: NeighbourScorer, users: Histories | None
) -> pl.DataFrame:
    items, memories = state.item_directory.ids, _memories(state)

    def rows_of(X: Sparse) -> np.ndarray:
        return X.by_entry(np.arange(X.shape[0]))

    def sources(places: np.ndarray) -> dict[str, pl.Series]:
        item, channel = np.divmod(places, len(memories))
        return {"memory": memories.gather(channel), "source": items.gather(item)}

    S, parts = scorer.S, {}
    weights = S.data * scorer.gains[S.indices]
    parts["neighbour"] = sources(rows_of(S)) | {"item": items.gather(S.indices), "weight": weights}
    parts["base"] = {"item": items, "weight": scorer.offsets}
    if users is not None and scorer.channels:
        x = users.profiles or strengths(users.counts)
        ids = state.user_directory.ids.gather(rows_of(x))
        parts["history"] = sources(x.indices) | {"user": ids, "weight": x.data}
    frames = (
        pl.DataFrame(part).select(pl.lit(kind).alias("kind"), pl.all())
        for kind, part in parts.items()
    )
    return pl.concat(frames, how="diagonal")


def exported(state: RecommenderState, repeat: bool, users: bool) -> pl.DataFrame:
    scorer, histories = state.ranker.scorer(repeat), state.histories if users else None
    listable = None if state.offer is None else state.offer.listable
    ids = state.item_directory.ids
    hidden = ids.clear() if listable is None else ids.filter(~listable)
    if isinstance(scorer, FactorScorer):
        table = _vectors(state, scorer, histories)
        is_hidden = pl.col("id").is_in(hidden.cast(table["id"].dtype).implode())
        return table.filter(~(is_hidden & (pl.col("kind") == "item")))
    assert isinstance(scorer, NeighbourScorer)
    table = _neighbours(state, scorer, histories)
    return table.filter(~pl.col("item").is_in(hidden.implode()).fill_null(False))
