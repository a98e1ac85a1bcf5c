"""The one fit loop, and what a solver must offer to run in it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import ClassVar, Generic, Self, TypedDict, TypeVar, cast

import numpy as np

from dyadica import schema
from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.dense import add_up
from dyadica.engine.devices import Device, check_device, check_memory, send, using
from dyadica.engine.distributed.placement import run_on_blocks
from dyadica.engine.distributed.shards import RemoteBlocks, Shards, blockwise
from dyadica.engine.matrix import MAX_RANK, Array, HostMatrix, Matrix, Sparse, checked
from dyadica.engine.threads import serial_blas
from dyadica.messages import InputError, check_integer, check_number, progress
from dyadica.models import precision, snapshots

MAX_SEED = 2**32 - 1


class Default(float):
    """A setting that the user did not give, and that the data may therefore change."""


@dataclass
class Fit:
    """A fitted model, X ~ W H', as NumPy arrays."""

    H: np.ndarray  # columns x k
    W: np.ndarray | None = None  # rows x k, as the fit left them; `transform` does not need them
    learned: dict[str, np.ndarray] = field(default_factory=dict)  # priors and the like
    losses: list[float] = field(default_factory=list)  # one for each iteration
    stop_reason: str = "converged"  # or "max_iter"

    @property
    def row_factors(self) -> np.ndarray:
        """W, of a fit that is known to have it."""
        assert self.W is not None
        return self.W


class FitOptions(TypedDict, total=False):
    """Those of `Solver.fit`, for a solver that passes them on."""

    given: Fit | None
    blocks: int | None
    verbose: bool
    earlier: Fit | None
    widen: bool


@dataclass
class State:
    """What every block sees. Solvers extend it; nothing in it grows with the number of rows."""

    H: Array
    iteration: int = field(default=0, kw_only=True)
    steady_from: int = field(default=0, kw_only=True)  # earlier losses follow a schedule
    memory: tuple[Array, ...] | None = field(default=None, kw_only=True)  # see `Solver.remember`


StateT = TypeVar("StateT", bound=State)
StatisticsT = TypeVar("StatisticsT")  # what `local_step` returns; None if a solver has its own loop


@dataclass(frozen=True, kw_only=True)
class Solver(ABC, Generic[StateT, StatisticsT]):
    """A model's settings and its mathematics. It holds no data, so it can be sent anywhere."""

    name: ClassVar[str]
    accepts: ClassVar[dict[str, bool]] = {"non_negative": True}  # options of `checked`
    portable: ClassVar[bool] = True  # whether it can run away from this process's memory
    default_rank: ClassVar[int] = 10
    takes_counts: ClassVar[bool] = False  # as a topic model; otherwise it takes tf-idf
    prunes: ClassVar[bool] = False  # whether k is only a limit
    window: ClassVar[int] = 4  # iterations over which progress is judged

    n_components: int | None = None
    max_iter: int = 200
    tol: float = 1e-4
    n_init: int = 1
    device: Device = "cpu"
    unit: float = 1.0  # what the data was divided by; the fit loop sets it

    def __post_init__(self) -> None:
        if self.n_components is not None:
            check_integer("n_components", self.n_components, 1, MAX_RANK)
        check_integer("max_iter", self.max_iter)
        check_integer("n_init", self.n_init)
        check_number("tol", self.tol)
        check_device(self.device)
        if self.device != "cpu" and not self.portable:
            raise InputError(
                f"{self.name} runs on the CPU only, in this process; got {self.device!r}."
            )

    @property
    def learns(self) -> schema.Layout:
        """The arrays of `Fit.learned`, as saved. The axes are "k", "columns" and its own."""
        return {}

    @property
    def signed(self) -> bool:
        """Whether a row's factors are coordinates of either sign, rather than amounts."""
        return not self.accepts.get("non_negative", False)

    @property
    def k(self) -> int:
        return int(self.n_components or self.default_rank)

    @abstractmethod
    def start(self, data: Blocks, seed: int, given: Fit | None) -> StateT:
        """Set each block's row factors, and return the first state."""

    def local_step(self, block: Block, state: StateT) -> StatisticsT:
        """Update the block's row factors. Return statistics that add up across blocks."""
        raise NotImplementedError

    def global_step(self, statistics: StatisticsT, state: StateT) -> float:
        """Update the state from the summed statistics. Return the loss."""
        raise NotImplementedError

    def iterate(self, data: Blocks, state: StateT) -> float:
        statistics = data.sum(self.local_step, state)
        if state.memory is not None:
            statistics = add_up(statistics, self.recall(state))
        return self.global_step(statistics, state)

    def remember(self, fit: Fit, state: StateT) -> tuple[Array, ...]:
        """Statistics that stand for the data behind a fit, so that an update need not see it."""
        raise InputError(f"{self.name} cannot be updated without its earlier data.")

    def recall(self, state: StateT) -> StatisticsT:
        return cast(StatisticsT, state.memory)

    @abstractmethod
    def finish(self, data: Blocks, state: StateT) -> Fit:
        """The factors, on the host and in the data's own units."""

    @abstractmethod
    def fold_in(self, block: Block, fit: Fit) -> np.ndarray:
        """Row factors for new rows. Each depends on the model and on that row alone."""

    def prepare(self, X: HostMatrix) -> tuple[Self, Matrix]:
        matrix, unit = checked(X, **self.accepts)
        return replace(self, unit=unit), matrix

    def fit(
        self,
        X: HostMatrix | Shards,
        seed: int = 0,
        *,
        given: Fit | None = None,
        blocks: int | None = None,
        verbose: bool = False,
        earlier: Fit | None = None,
        widen: bool = True,
    ) -> Fit:
        """Fit from `n_init` starts, or from the given factors, and keep the lowest loss.

        With `earlier`, X holds further rows for that model, and perhaps further columns after the
        old ones. The factors keep their order. With `widen`, a fit that float32 cannot do justice
        to is repeated in float64.
        """
        check_integer("The seed", seed, 0, MAX_SEED)
        solver, matrix = self._prepare_shards(X) if isinstance(X, Shards) else self.prepare(X)
        if 0 in matrix.shape:
            raise InputError(f"There is nothing to fit: the matrix has shape {matrix.shape}.")
        if earlier is not None:
            given = self._as_start(earlier, matrix.shape[1])
        if self.n_components is None or earlier is not None:
            k = min(self.default_rank, *matrix.shape) if given is None else given.H.shape[1]
            solver = replace(solver, n_components=k)
        if given is not None:
            _check_start(given, matrix.shape, solver.k)
        solver._check_memory(matrix)
        seeds = np.random.SeedSequence(seed).generate_state(self.n_init if given is None else 1)

        def best_run(data: Blocks) -> Fit | None:
            """None if it needs float64."""
            agreed = solver._agree(data) if isinstance(X, Shards) else solver
            runs = (agreed._run(data, int(start), given, earlier, verbose) for start in seeds)
            watched = widen and self.accepts.get("keep_float64") and precision.fits_dense(data)
            may_widen = watched and precision.is_float32(data.X)
            try:
                best = min(runs, key=lambda run: run.losses[-1])
            except precision.NoVarianceError:
                if may_widen:
                    return None
                raise
            if may_widen and solver._fit_needs_float64(best, data):
                return None
            if watched:
                solver._record_precision(best)
            return best

        with serial_blas(), using(self.device):
            fit = run_on_blocks(matrix, self.device, solver.k * self.portable, best_run, blocks)
        if fit is None:
            wide = blockwise(precision.as_float64, X)
            fit = self.fit(wide, seed, given=given, blocks=blocks, verbose=verbose, earlier=earlier)
            fit.H = precision.as_float32(fit.H)
        return fit

    def _fit_needs_float64(self, fit: Fit, data: Blocks) -> bool:
        """Whether float32 has spoiled this fit. Only asked if `accepts` allows float64."""
        return False

    def _record_precision(self, fit: Fit) -> None:
        """Put in `Fit.learned` what `_rows_need_float64` goes by, to spare each query the work."""

    def _rows_need_float64(self, fit: Fit, X: Matrix) -> bool:
        """Whether float32 would spoil the model's answers for rows like X."""
        return False

    def _prepare_shards(self, shards: Shards) -> tuple[Self, Shards]:
        """The first block sets the unit, and each block is checked where it is loaded."""
        if not self.portable:
            raise InputError(f"{self.name} needs its whole matrix in memory.")
        first = next((at for at, length in enumerate(shards.lengths) if length), 0)
        solver = self.prepare(shards.loaders[first]())[0]
        return solver, blockwise(solver._in_unit, shards)

    def _agree(self, data: Blocks) -> Self:
        """Correct, from all the blocks, what `prepare` took from the first."""
        return self

    def _in_unit(self, block: HostMatrix) -> Matrix:
        solver, X = self.prepare(block)
        if (factor := solver.unit / self.unit) == 1:
            return X
        return X.with_values(X.data * factor) if isinstance(X, Sparse) else X * factor

    def transform(self, X: HostMatrix, fit: Fit) -> np.ndarray:
        return self._apply(type(self).fold_in, X, fit)

    def evidence(self, X: Matrix, fit: Fit) -> np.ndarray:
        """As a clustering: rows x k, higher for a likelier cluster, as a log density is."""
        return self.transform(X, fit)

    @serial_blas()  # once for all its parts, as that is much of a single row's time
    def _apply(
        self, method: Callable[[Self, Block, Fit], np.ndarray], X: HostMatrix, fit: Fit
    ) -> np.ndarray:
        """Check X, and give it as one block to a method of the solver."""
        solver, matrix = replace(self, n_components=min(fit.H.shape[1], MAX_RANK)).prepare(X)
        if matrix.shape[1] != len(fit.H):
            raise InputError(f"The model has {len(fit.H)} columns; got {matrix.shape[1]}.")
        if self._rows_need_float64(fit, matrix) and precision.can_widen(matrix):
            return self._apply(method, precision.as_float64(X), fit)
        with using(self.device):
            return method(solver, Block(send(matrix, self.device), range(matrix.shape[0])), fit)

    def _check_memory(self, X: Matrix | Shards) -> None:
        """A fit holds the matrix, its transpose if sparse, and about three sets of factors."""
        if isinstance(X, Shards):
            return
        values = 4 * X.nnz if isinstance(X, Sparse) else X.size
        factors = sum(X.shape) * self.k * (3 if self.device == "cpu" else 1)
        check_memory(
            4 * (values + factors),
            f"{self.name} with k={self.k} on {X.shape[0]:,} x {X.shape[1]:,}",
        )

    def _as_start(self, earlier: Fit, columns: int) -> Fit:
        """An earlier model as a start, with faint factors for the columns that it lacks."""
        extra = columns - len(earlier.H)
        if extra < 0:
            raise InputError(f"The model has {len(earlier.H)} columns; got {columns}.")
        faint = np.tile(earlier.H.mean(axis=0) * 1e-4, (extra, 1))
        return Fit(np.concatenate([earlier.H, faint]), learned=earlier.learned)

    def _run(
        self, data: Blocks, seed: int, given: Fit | None, earlier: Fit | None, verbose: bool
    ) -> Fit:
        state = self.start(data, seed, given)
        if earlier is not None:
            state.memory = self.remember(earlier, state)
        losses: list[float] = []
        keeper = self._keeper(data, state, seed)
        if keeper and (saved := keeper.latest()):
            _, block_states, losses = snapshots.restore((state, data.get_state(), losses), saved)
            data.set_state(block_states)
        converged = bool(losses) and self._is_done(state, losses)
        with progress(self.name, self.max_iter - len(losses), verbose) as advance:
            while len(losses) < self.max_iter and not converged:
                losses.append(float(self.iterate(data, state)))
                if not np.isfinite(losses[-1]):
                    raise InputError(
                        f"The {self.name} fit overflowed. Scale the data or the settings down."
                    )
                state.iteration += 1
                converged = self._is_done(state, losses)
                if keeper:
                    last = converged or len(losses) == self.max_iter
                    keeper.offer(lambda: snapshots.take([state, data.get_state(), losses]), last)
                advance(f"loss {losses[-1]:.6g}")
        fit = self.finish(data, state)
        data.release()
        fit.losses = losses
        fit.stop_reason = "converged" if converged else "max_iter"
        return fit

    def _keeper(self, data: Blocks, state: State, seed: int) -> snapshots.Keeper | None:
        """Where this run's checkpoints go, if any. Its settings, data and start name it."""
        make = snapshots.keepers.get()
        X = data.X
        if make is None:
            return None
        if isinstance(data, RemoteBlocks):
            raise InputError("A fit on a cluster or from disk cannot keep checkpoints.")
        settings = np.frombuffer(repr(self).encode(), np.uint8)
        values = [X.indptr, X.indices, X.data] if isinstance(X, Sparse) else X
        row_factors = [W for W, _ in data.get_state()]
        return make(snapshots.take([settings, seed, values, state, row_factors]))

    def _is_done(self, state: StateT, losses: list[float]) -> bool:
        return self._converged(losses[state.steady_from :])

    def _converged(self, losses: list[float]) -> bool:
        """Whether the loss has lately fallen by less than `tol` of itself an iteration."""
        if self.tol == 0 or len(losses) <= self.window:
            return False
        return losses[-1 - self.window] - losses[-1] <= self.tol * self.window * abs(losses[-1])

    def _settled(self, losses: list[float]) -> bool:
        """The same for a loss that may rise as well as fall."""
        recent = losses[-1 - self.window :]
        return len(recent) > self.window and bool(
            np.ptp(recent) < self.tol * self.window * abs(losses[-1])
        )


def _check_start(given: Fit, shape: tuple[int, int], k: int) -> None:
    for name, factors, rows in ("row", given.W, shape[0]), ("column", given.H, shape[1]):
        if factors is not None and factors.shape != (rows, k):
            raise InputError(
                f"The starting {name} factors must hold {k} values for each of {rows} {name}s; "
                f"got {factors.shape[1]} for each of {factors.shape[0]}."
            )
