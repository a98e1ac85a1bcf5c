"""The timelines of blocks of users, which lie on disk or in a cluster's workers."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any, Self

import numpy as np

from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.distributed.shards import in_order
from dyadica.models.ranking.timeline import (
    Activity,
    AllSides,
    Arguments,
    Census,
    Sides,
    Statistics,
    Timeline,
)

Call = tuple[Callable[..., Any], tuple[Any, ...]]  # a function, and its further arguments
_numbers = count()


def as_row(timeline: Timeline) -> np.ndarray:
    """A store holds matrices, so a timeline is kept as one row of bytes."""
    return np.frombuffer(pickle.dumps(replace(timeline), 5), np.uint8)[None]


def _run(block: Block, calls: tuple[Call, ...]) -> Any:
    """Each call takes what the one before it gave."""
    value = pickle.loads(np.asarray(block.X)[0].data)  # only ever what `as_row` made in this fit
    for function, arguments in calls:
        value = function(value, *arguments)
    return value


def _listed(block: Block, calls: tuple[Call, ...]) -> list[tuple[int, Any]]:
    return [(block.rows.start, _run(block, calls))]


def _keep_sides(block: Block, names: list[str], calls: tuple[Call, ...]) -> None:
    block.kept.update(zip(names, map(replace, _run(block, calls)), strict=True))  # no transposes


def _drop_sides(block: Block, names: list[str]) -> None:
    for name in names:
        del block.kept[name]


def _on_sides(block: Block, names: list[str], call: Call) -> Any:
    return call[0](Sides(*(block.kept[name] for name in names)), *call[1])


def _census(timeline: Timeline) -> Census:
    return timeline.census


@dataclass(frozen=True)
class _KeptSides:
    blocks: Blocks
    names: list[str]

    def sum(
        self, step: Callable[[Sides, *Arguments], Statistics], *arguments: *Arguments
    ) -> Statistics:
        return self.blocks.sum(_on_sides, self.names, (step, arguments))


@dataclass(frozen=True, eq=False)
class TimelineBlocks(Activity):
    """Changes are made whenever a block is opened, so they take no room."""

    blocks: Blocks  # each from `as_row`
    changes: tuple[Call, ...] = ()

    def sum(
        self, step: Callable[[Timeline, *Arguments], Statistics], *arguments: *Arguments
    ) -> Statistics:
        return self.blocks.sum(_run, (*self.changes, (step, arguments)))

    def changed(
        self, change: Callable[[Timeline, *Arguments], Timeline], *arguments: *Arguments
    ) -> Self:
        return replace(self, changes=(*self.changes, (change, arguments)))

    @contextmanager
    def sides(
        self, make: Callable[[Timeline, *Arguments], Sides], *arguments: *Arguments
    ) -> Iterator[AllSides]:
        names = [f"{side} {next(_numbers)}" for side in Sides._fields]
        self.blocks.sum(_keep_sides, names, (*self.changes, (make, arguments)))
        yield _KeptSides(self.blocks, names)
        self.blocks.sum(_drop_sides, names)  # after an error, the blocks themselves are dropped

    def whole(self) -> Timeline:
        return Timeline.stacked(in_order(self.blocks.sum(_listed, self.changes)))

    @cached_property
    def census(self) -> Census:
        parts = in_order(self.blocks.sum(_listed, (*self.changes, (_census, ()))))
        counts = "n_visits", "entries", "returns", "purchases"
        return parts[0]._replace(**{name: sum(getattr(p, name) for p in parts) for name in counts})
