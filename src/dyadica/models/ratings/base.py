"""What the models of ratings share. They work on standardised values, so any scale suits them."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from dyadica import schema
from dyadica.engine import dense
from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.matrix import HostMatrix, Matrix, checked
from dyadica.engine.operations import TINY
from dyadica.engine.threads import serial_blas
from dyadica.messages import InputError
from dyadica.models.fitting import Fit, Solver, StateT, StatisticsT


def _moments(block: Block) -> np.ndarray:
    return np.array([block.X.nnz, dense.total(block.X), dense.total(block.X, np.square)])


def _standardise(block: Block, mean: float, deviation: float) -> None:
    block.X = block.X.with_values((block.X.data - np.float32(mean)) / np.float32(deviation))


@dataclass(frozen=True, kw_only=True)
class RatingSolver(Solver[StateT, StatisticsT]):
    """A rating is `centre + unit * value`, and solvers see the values."""

    accepts: ClassVar = {"absent_is_unknown": True, "rescale": True}
    portable: ClassVar[bool] = False

    centre: float | None = None  # None until a fit has measured it

    @property
    def learns(self) -> schema.Layout:
        """Here the axes are "item_width" and "user_width", those of the rows of H and W."""
        return {"scale": schema.Array("2")}

    @property
    def centred(self) -> bool:
        return True

    def prepare(self, X: HostMatrix) -> tuple[Self, Matrix]:
        matrix, power = checked(X, **self.accepts)
        centre = self.centre
        unit = self.unit
        if centre is None:
            if matrix.nnz == 0:
                raise InputError("There is nothing to fit: no entry is known.")
            mean = dense.total(matrix) / matrix.nnz if self.centred else 0.0
            deviation = np.sqrt(dense.total(matrix, lambda x: (x - mean) ** 2) / matrix.nnz)
            centre = mean * power
            unit = float(deviation or 1) * power
        values = (matrix.data - np.float32(centre / power)) * np.float32(power / unit)
        return replace(self, centre=centre, unit=unit), matrix.with_values(values)

    def _agree(self, data: Blocks) -> Self:
        count, total, squares = data.sum(_moments)
        mean = total / count if self.centred else 0.0
        deviation = math.sqrt(max(squares / count - mean**2, 0)) or 1.0
        data.sum(_standardise, mean, deviation)
        centre = (self.centre or 0) + mean * self.unit
        return replace(self, centre=centre, unit=self.unit * deviation)

    def _run(
        self, data: Blocks, seed: int, given: Fit | None, earlier: Fit | None, verbose: bool
    ) -> Fit:
        fit = super()._run(data, seed, given, earlier, verbose)
        fit.learned["scale"] = np.array([self.centre, self.unit])
        return fit

    def transform(self, X: HostMatrix, fit: Fit) -> np.ndarray:
        centre, unit = map(float, fit.learned["scale"])
        return super(RatingSolver, replace(self, centre=centre, unit=unit)).transform(X, fit)

    @abstractmethod
    def values(self, w: np.ndarray, h: np.ndarray, fit: Fit) -> np.ndarray:
        """The standardised prediction for each pair of a row of W and a row of H."""

    @abstractmethod
    def factors(self, A: np.ndarray, fit: Fit, columns: bool = False) -> np.ndarray:
        """The k factors proper within the stored rows, or columns."""

    def widths_agree(self, item: int, user: int, sizes: schema.Sizes) -> bool:
        """Whether an item's and a user's rows have the widths that this model packs them in."""
        return item == user

    def half_widths(
        self, fit: Fit, rows: np.ndarray, columns: np.ndarray, coverage: float
    ) -> np.ndarray | None:
        """How far a new rating may lie from its prediction, if the model can say."""
        return None

    def predict(
        self, fit: Fit, W: np.ndarray | None, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        """Ratings at the given cells, for the fit's own W or one from `transform`."""
        assert W is not None
        out = np.empty(len(rows))
        centre, unit = fit.learned["scale"]

        def chunk(i: np.ndarray, j: np.ndarray, result: np.ndarray, _: np.ndarray) -> None:
            result[:] = centre + unit * self.values(W[i], fit.H[j], fit)

        with serial_blas():  # the last array only sets the size of a chunk
            dense.by_rows(chunk, rows, columns, out, np.broadcast_to(0, (len(rows), W.shape[1])))
        return out


def mean_square(A: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean of h h' over rows h, each counted as often as it has entries."""
    return dense.gram(A * dense.asarray_like(weights, A)[:, None], A) / (
        float(weights.sum()) + TINY
    )


def entries(block: Block) -> int:
    return block.X.nnz
