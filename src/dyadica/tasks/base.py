"""What every task shares: a state of components, and saving, describing and showing it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np
import polars as pl

import dyadica
from dyadica import report as reports
from dyadica.engine.devices import Device, with_client
from dyadica.io.documents.corpus import Corpus
from dyadica.io.files import PathLike
from dyadica.io.forks import check_not_forked
from dyadica.messages import (
    DyadicaError,
    InputError,
    MissingDataError,
    Notes,
    check_integer,
    recording,
)
from dyadica.models.fitting import MAX_SEED
from dyadica.schema import Component, Value, public
from dyadica.store import model_file
from dyadica.store.components import Flattened
from dyadica.tasks.origin import Origin, is_lasting, overruled, without_device

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from dyadica.report.views.page import Page


def needed(data: Value | None) -> Value:
    if data is None:
        raise MissingDataError(
            "That needs the training data, and this model was saved without it, or was fitted "
            "with --memory or on a cluster. Fit it again in memory, and keep the data."
        )
    return data


class TaskState(Component):
    """All that a fitted task holds. It never changes: a fit or an update makes a new one."""

    origin: Origin = public()

    @property
    def holds_data(self) -> bool:
        raise NotImplementedError

    def loss_curves(self) -> dict[str, np.ndarray]:
        """Each history of a loss that the model keeps, by a title for it."""
        return {}


class _StateSlot:
    """Every use of a task passes through here."""

    def __get__(self, task: "Task | None", owner: type) -> object:
        if task is None:
            return self
        check_not_forked()
        if not task.is_fitted:
            raise DyadicaError(f"This {owner.__name__} is not fitted yet. Call fit first.")
        return vars(task)["state"]

    def __set__(self, task: "Task", state: TaskState) -> None:
        vars(task)["state"] = state


class Task:
    """A job in the user's own ids. A subclass narrows the type of `state` to its own."""

    kind: ClassVar[str]
    state_class: ClassVar[type[TaskState]]
    report_options: ClassVar[tuple[str, ...]] = ()
    state: TaskState = cast(TaskState, _StateSlot())

    def __init__(
        self, model: str, random_state: int | None, verbose: bool, settings: Mapping[str, Any]
    ) -> None:
        if random_state is None:
            random_state = int(np.random.default_rng().integers(MAX_SEED))
        check_integer("random_state", random_state, 0, MAX_SEED)
        self.model = model
        self.random_state = int(random_state)
        self.verbose = verbose
        self.settings = with_client(settings)
        self._opened: model_file.Revision | None = None

    @classmethod
    def from_state(cls, state: Any, opened: model_file.Revision | None = None) -> Self:
        """A fitted task, with the settings that its state records."""
        task = cls._unfitted_like(state)
        task.state = state
        task._opened = opened
        return task

    @classmethod
    def _unfitted_like(cls, state: Any) -> Self:
        raise NotImplementedError

    def _use_encoder(self, choice: Any) -> None:
        raise InputError(f"A {self.kind} model has no use for an encoder.")

    @property
    def is_fitted(self) -> bool:
        return "state" in vars(self)

    @property
    def _device(self) -> Device:
        return self.settings.get("device", "cpu")

    @contextmanager
    def _recording(
        self, source: Any, options: Mapping[str, Any], earlier: Origin | None = None
    ) -> Iterator[Origin]:
        """The origin of the fit or update that runs within, whose notes grow as that goes."""
        from dyadica.io.interactions.matrix import Interactions

        check_not_forked()
        lasting = {name: value for name, value in options.items() if is_lasting(name)}
        columns = overruled({} if earlier is None else earlier.column_options, lasting)
        with recording() as notes:
            if earlier is not None:
                notes += earlier.notes or []
            if isinstance(source, Corpus | Interactions):
                notes += source.notes.records
            # A model that was saved without its data gets none back.
            kept = notes if earlier is None or earlier.notes is not None else None
            settings = without_device(self.settings)
            batches = {} if earlier is None else earlier.batches
            yield Origin(
                self.model, settings, self.random_state, dyadica.__version__, columns, kept, batches
            )

    def _update_options(self, source: Any, options: Mapping[str, Any]) -> dict[str, Any]:
        """An update reads the columns that the fit read, unless told otherwise."""
        from dyadica.io.interactions.matrix import Interactions

        is_read = isinstance(source, Corpus | Interactions)
        return overruled({} if is_read else self.state.origin.reading_options, options)

    @property
    def holds_data(self) -> bool:
        """Whether the model holds the documents, events, rows or edges that it was fitted to."""
        return self.is_fitted and self.state.holds_data

    @property
    def notes(self) -> Notes:
        """What reading and fitting chose and left out, as a list of sentences."""
        return Notes(self.state.origin.notes or () if self.is_fitted else ())

    def _state_to_save(self, data: bool) -> TaskState:
        """With what a first query would rebuild. Without `data`, no public field may betray it."""
        return self.state

    def save(self, path: PathLike, *, data: bool = True) -> None:
        """Write the model to one file. With `data=False`, leave the training data out.

        If the model was loaded from this file and another writer has saved there since, that is an
        error, and their change stays.
        """
        state = self._state_to_save(data)
        if not (data and state.holds_data):
            state = state.replaced(origin=state.origin.for_others())
        flat = Flattened(data).add(state)
        saved = model_file.write(path, self.kind, flat.values, flat.tensors, self._opened)
        if self._opened is not None and self._opened.path == saved.path:
            self._opened = saved

    def _summary(self) -> dict[str, object]:
        raise NotImplementedError

    def info(self) -> pl.DataFrame:
        """What the model is and how it was made: `name`, `value`."""
        origin = self.state.origin
        rows = {"task": self.kind, **self._summary(), "seed": origin.seed}
        rows["made with"] = f"dyadica {origin.version}"
        return pl.DataFrame({"name": list(rows), "value": list(map(str, rows.values()))})

    def overview(self) -> pl.DataFrame:
        """The first table to look at: the words, tastes, parts or communities."""
        raise NotImplementedError

    def __repr__(self) -> str:
        if not self.is_fitted:
            return f"{type(self).__name__}(not fitted)"
        shown = list(self._summary().items())[:4]
        return f"{type(self).__name__}({', '.join(f'{name}: {value}' for name, value in shown)})"

    def _repr_html_(self) -> str | None:
        return reports.provenance.notebook_view(self) if self.is_fitted else None

    def _page(self, data: bool, **options: Any) -> "Page":
        raise NotImplementedError

    def report(
        self,
        path: PathLike,
        *,
        title: str | None = None,
        data: bool = True,
        sources: bool = False,
        **options: Any,
    ) -> None:
        """Write one HTML page that opens offline and can be e-mailed.

        Parameters
        ----------
        title
            The page's heading; by default, what the model holds.
        data
            False leaves out the ids, titles and excerpts of documents, rows and nodes, the edges,
            comparisons by group, and a catalogue's columns.
        sources
            Also name the files and columns that were read.
        date_format
            For topics and clusters whose dates could be read two ways.
        texts
            For topics and clusters; True holds the listed documents whole, in place of excerpts.
        users
            For recommenders; True adds some users' ids, histories and recommendations.
        refit
            For recommenders; False skips the evaluation and tastes that need further fits.
        """
        if foreign := options.keys() - self.report_options:
            raise InputError(f"The report of a {self.kind} model has no option {min(foreign)!r}.")
        reports.provenance.write(self, lambda: self._page(data, **options), path, title, sources)

    def plot_convergence(self) -> "Figure":
        """The loss at each iteration of the fit."""
        return reports.provenance.plot_convergence(self)
