"""A tree of the groups, which joins those whose words agree most first."""

from typing import NamedTuple

import numpy as np
import polars as pl

from dyadica.engine import dense
from dyadica.messages import check_integer
from dyadica.models.clustering.points import unit_rows
from dyadica.tasks.documents.state import DocumentState


class Join(NamedTuple):
    """Two branches. Each lists its groups, and is known by the first, which is its largest."""

    kept: list[int]
    merged: list[int]
    distance: float


def joins_of(state: DocumentState) -> list[Join]:
    """By Ward's rule, on what sets each group's rates of words apart from the average group's."""
    from scipy.cluster.hierarchy import linkage

    if len(live := state.live) < 2:
        return []
    H = np.abs(state.H[:, live]) if state.signed else np.sqrt(state.H[:, live])
    points = unit_rows(H.T)
    points = unit_rows(points - points.mean(axis=0))
    cosines = dense.gram(np.ascontiguousarray(points.T, np.float32)).astype(np.float64)
    distances = np.sqrt((1 - cosines[np.triu_indices(len(live), 1)]).clip(0))
    shares = state.groups["share"].to_list()
    branches = [[group] for group in live.tolist()]
    joins = []
    for *pair, distance, _ in linkage(distances, "ward"):
        kept, merged = sorted(
            (branches[int(branch)] for branch in pair), key=lambda own: (-shares[own[0]], own[0])
        )
        branches.append(kept + merged)
        joins.append(Join(kept, merged, float(distance)))
    return joins


def sets_at(state: DocumentState, count: int) -> list[list[int]]:
    """The groups to merge, so that `count` remain."""
    check_integer(f"The number of {state.group}s to keep", count, 1, len(state.live))
    branches: dict[int, list[int]] = {}
    for join in joins_of(state)[: len(state.live) - count]:
        branches.pop(join.merged[0], None)
        branches[join.kept[0]] = [join.kept[0], *sorted(join.kept[1:] + join.merged)]
    return [branches[first] for first in sorted(branches)]


def table_of(state: DocumentState) -> pl.DataFrame:
    joins = joins_of(state)
    shares = state.groups["share"].to_numpy()
    rows = [
        (
            len(joins) - step,
            join.kept[0],
            join.merged[0],
            join.distance,
            shares[members := sorted(join.kept + join.merged)].sum(),
            members,
        )
        for step, join in enumerate(joins)
    ]
    names = "k", state.group, "merged", "distance", "share", "members"
    dtypes = pl.Int64(), pl.Int64(), pl.Int64(), pl.Float64(), pl.Float64(), pl.List(pl.Int64)
    return pl.DataFrame(rows, list(zip(names, dtypes, strict=True)), orient="row")
