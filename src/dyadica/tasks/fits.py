"""A solver's fit as a component, with the name and the settings that make its solver again."""

from collections.abc import Mapping
from typing import Self, TypeVar, cast

import numpy as np

from dyadica.engine.matrix import Matrix, Sparse
from dyadica.models.fitting import Fit
from dyadica.schema import Array, Component, Layout, Learned, Sizes, public
from dyadica.tasks.origin import Settings, names_a_place

Part = TypeVar("Part", bound=Matrix)


class ModelFit(Component):
    """A subclass gives the declarations of `H` and `learned`, which depend on the model."""

    name: str = public()
    settings: Settings = public()
    H: np.ndarray = public(Array())
    learned: dict[str, np.ndarray] = public(Learned())
    losses: np.ndarray = public(Array("iterations"))
    stop_reason: str = public()

    @classmethod
    def of(cls, name: str, settings: Settings, fit: Fit) -> Self:
        return cls(name, settings, fit.H, fit.learned, np.array(fit.losses), fit.stop_reason)

    def for_solver(self) -> Fit:
        return Fit(self.H, learned=self.learned)

    def is_consistent(self, sizes: Sizes) -> bool:
        return not names_a_place(self.settings)

    @property
    def iterations_text(self) -> str:
        return f"{len(self.losses)} ({self.stop_reason})"


def along_axis(
    learned: Mapping[str, Part], layout: Layout, axis: str, places: np.ndarray
) -> dict[str, Part]:
    """What a model learned, with these places along every axis that is declared under this name."""

    def taken(part: Matrix, axes: list[str]) -> Matrix:
        matrix = part.to_scipy() if isinstance(part, Sparse) else part
        for position in (at for at, name in enumerate(axes) if name == axis):
            matrix = matrix[(slice(None),) * position + (places,)]
        if isinstance(part, Sparse):
            return Sparse.from_scipy(matrix.sorted_indices())
        return np.asarray(matrix, order="C")

    return {
        name: cast(Part, taken(part, layout[name].axes.split())) for name, part in learned.items()
    }


def reordered(fit: Fit, layout: Layout, order: np.ndarray) -> Fit:
    """The same model with its factors in another order."""
    H, learned = np.ascontiguousarray(fit.H[:, order]), along_axis(fit.learned, layout, "k", order)
    return Fit(H, None, learned, fit.losses, fit.stop_reason)
