"""What the user did to a model's own groups, as steps that any row of weights passes through.

A merge adds up weights. A split hands a row's weight to the part whose centre is nearest. The
groups that are dropped go last. No number is ever used again.
"""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from dyadica.engine.matrix import TINY, Matrix
from dyadica.engine.operations import nearest
from dyadica.messages import listing
from dyadica.schema import Array, Component, Sizes, factors, public

LEAST_RUNNER_UP = 0.25  # the weight with which a topic takes over a document from a dropped one
MOST_PARTS = 255


@dataclass(frozen=True)
class Step:
    """The first of its `groups` takes the others in, or is split into itself and the others."""

    kind: Literal["merge", "split"]
    groups: list[int]


class Curation(Component):
    shares: np.ndarray = public(Array("k", least=0))  # of the model's own groups
    steps: list[Step] = public(default_factory=list)
    dropped: list[int] = public(default_factory=list)
    # A column for each part of each split: its centre, its part of the group's share, and its part
    # of the group's use of each term.
    centres: np.ndarray | None = public(factors("dimensions parts"), default_factory=lambda: None)
    fractions: np.ndarray | None = public(Array("parts", least=0), default_factory=lambda: None)
    portions: np.ndarray | None = public(factors("terms parts", 0), default_factory=lambda: None)

    @property
    def splits(self) -> dict[int, slice]:
        """The columns of each split, by its place among the steps."""
        columns = {}
        first = 0
        for place, step in enumerate(self.steps):
            if step.kind == "split":
                columns[place] = slice(first, first := first + len(step.groups))
        return columns

    @property
    def added(self) -> int:
        return sum(len(self.steps[place].groups) - 1 for place in self.splits)

    @property
    def merged_into(self) -> dict[int, int]:
        merges = (step.groups for step in self.steps if step.kind == "merge")
        return {other: first for first, *others in merges for other in others}

    def is_consistent(self, sizes: Sizes) -> bool:
        numbers = [*self.dropped, *(group for step in self.steps for group in step.groups)]
        parts = self.added + len(self.splits)
        has_parts = all(map(self.has, ("centres", "fractions", "portions")))
        return (
            sizes["k"] + self.added == sizes["groups"] > len({*self.dropped, *self.merged_into})
            and all(0 <= number < sizes["groups"] for number in numbers)
            and all(len(set(step.groups)) == len(step.groups) > 1 for step in self.steps)
            and (parts == 0 or (has_parts and sizes["parts"] == parts))
            and sizes.setdefault("splits", len(self.splits)) == len(self.splits)
        )

    def __str__(self) -> str:
        done = [
            f"merged {listing(step.groups[1:])} into {step.groups[0]}"
            if step.kind == "merge"
            else f"split {step.groups[0]} into {listing(step.groups)}"
            for step in self.steps
        ]
        return "; ".join(done + [f"dropped {listing(self.dropped)}"] * bool(self.dropped))

    def before(self, place: int) -> Self:
        """As it was before a step, with nothing dropped."""
        return self.replaced(steps=self.steps[:place], dropped=[])

    def sides_of(self, points: Matrix) -> np.ndarray:
        """Rows x splits: the part that each row is nearest to. An update may add dimensions."""
        assert self.centres is not None
        centres = np.pad(self.centres, ((0, points.shape[1] - len(self.centres)), (0, 0)))
        own = (np.ascontiguousarray(centres[:, columns]) for columns in self.splits.values())
        return np.column_stack([nearest(points, each)[0] for each in own]).astype(np.uint8)

    def weights(self, own: np.ndarray, sides: np.ndarray | None, exclusive: bool) -> np.ndarray:
        """Rows x groups, from the model's own. An `exclusive` row stays with its cluster."""
        weights = np.zeros((len(own), own.shape[1] + self.added), np.float32)
        weights[:, : own.shape[1]] = own
        main = own.argmax(axis=1) if exclusive else np.zeros(0, np.int64)
        each_side = iter(() if sides is None else sides.T)
        for step in self.steps:
            first, *others = step.groups
            if step.kind == "merge":
                for other in others:
                    weights[:, first] += weights[:, other]
                    weights[:, other] = 0
                    main[main == other] = first
                continue
            side = next(each_side)
            for part, other in enumerate(others, 1):
                weights[:, other] = weights[:, first] * (side == part)
                if exclusive:
                    main[(main == first) & (side == part)] = other
            weights[:, first] *= side == 0
        if exclusive:
            _put_first(weights, main)
        if self.dropped:
            _drop(weights, self.dropped, np.inf if exclusive else LEAST_RUNNER_UP)
        return weights

    def _divided(self, own: np.ndarray, parts: np.ndarray | None) -> np.ndarray:
        """Amounts by group, along the last axis, which a split divides by `parts`."""
        amounts = np.zeros((*own.shape[:-1], own.shape[-1] + self.added))
        amounts[..., : own.shape[-1]] = own
        splits = self.splits
        for place, step in enumerate(self.steps):
            total = amounts[..., step.groups].sum(axis=-1, keepdims=True)
            if parts is not None and place in splits:
                amounts[..., step.groups] = total * parts[..., splits[place]]
            else:
                amounts[..., step.groups] = total * (np.arange(len(step.groups)) == 0)
        amounts[..., self.dropped] = 0
        return amounts

    def profiles(self, own: np.ndarray) -> np.ndarray:
        """Terms x groups, from a mean over the members of each of the model's own groups."""
        shares = self.shares + 1e-9  # so that a group without members keeps its words
        totals = self._divided(own * shares, self.portions)
        return (totals / (self._divided(shares, self.fractions) + TINY)).astype(np.float32)


def _put_first(weights: np.ndarray, main: np.ndarray) -> None:
    """Two clusters that a row did not choose may outweigh its own, once they are merged."""
    rows = np.flatnonzero(weights.argmax(axis=1) != main)
    weights[rows, main[rows]] = 1.001 * weights[rows].max(axis=1)
    weights[rows] /= weights[rows].sum(axis=1, keepdims=True) + TINY


def _drop(weights: np.ndarray, dropped: list[int], least_runner_up: float) -> None:
    rows = np.flatnonzero(np.isin(weights.argmax(axis=1), dropped))
    weights[:, dropped] = 0
    weights[rows[weights[rows].max(axis=1) < least_runner_up]] = 0
    weights /= np.einsum("ij->i", weights)[:, None] + TINY
