"""What every task shares: its named parts, and saving and describing them."""

from collections.abc import Callable, Sequence
from functools import wraps
from numbers import Integral
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
import polars as pl

import dyadica
from dyadica.io.documents.corpus import Corpus
from dyadica.io.files import PathLike
from dyadica.io.interactions.matrix import Interactions
from dyadica.messages import DyadicaError, check_integer, recording
from dyadica.models.fitting import MAX_SEED, Fit
from dyadica.report.viewing import Viewing
from dyadica.store import model_file
from dyadica.store.model_file import Parts

Method = TypeVar("Method", bound=Callable[..., Any])


def keeps_notes(method: Method) -> Method:
    """Make `fit` or `update` keep its notes, those of its source, and its column options."""

    @wraps(method)
    def run(task: "Task", source: Any, *arguments: Any, **options: Any) -> Any:
        earlier = task.notes if method.__name__ == "update" else []
        # An update reads the columns that the fit was told to read, unless it is told otherwise.
        columns = task.facts.get("column_options", {}) if method.__name__ == "update" else {}
        options = (columns if not isinstance(source, Corpus | Interactions) else {}) | options
        with recording() as said:
            result = method(task, source, *arguments, **options)
        read = source.notes if isinstance(source, Corpus | Interactions) else ()
        task._parts["notes"] = pl.DataFrame(
            {"note": [*earlier, *read, *map(str, said)]}, {"note": pl.String}
        )
        task._facts["column_options"] = columns | {
            name: options[name] for name in options if name.endswith("_col")
        }
        return result

    return cast(Method, run)


class Task(Viewing):
    """A fitted task is its `facts`, which are JSON, and its parts: arrays, matrices and frames."""

    kind: ClassVar[str]
    _user_data: ClassVar[tuple[str, ...]]  # starts of the names that `save(data=False)` omits

    def __init__(self, random_state: int | None, verbose: bool) -> None:
        seed = (
            int(np.random.default_rng().integers(MAX_SEED))
            if random_state is None
            else random_state
        )
        check_integer("random_state", seed, 0, MAX_SEED)
        self.random_state, self.verbose = int(seed), verbose
        self._facts: dict[str, Any] = {}
        self._parts = Parts()
        self._cache: dict[Any, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cache": {}}

    @property
    def facts(self) -> dict[str, Any]:
        if not self._facts:
            raise DyadicaError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._facts

    def _become(self, facts: dict[str, Any], parts: dict[str, Any]) -> None:
        """Take a finished fit, all at once, so that a failed one changes nothing."""
        self._facts = facts | {"seed": self.random_state, "dyadica": dyadica.__version__}
        self._parts, self._cache = Parts(), {}
        for name, part in parts.items():
            if part is not None:
                self._parts[name] = part

    def _part(self, name: str) -> Any:
        if self.facts and name not in self._parts and name.startswith(self._user_data):
            raise DyadicaError("That needs the training data, and this model was saved without it.")
        return self._parts[name]

    def _cached(self, key: Any, make: Any) -> Any:
        if key not in self._cache:
            self._cache[key] = make()
        return self._cache[key]

    @property
    def holds_data(self) -> bool:
        """Whether the model holds the documents or histories that it was fitted to."""
        return any(name.startswith(self._user_data) for name in self._parts)

    @property
    def notes(self) -> list[str]:
        """What reading and fitting chose and left out."""
        return self._parts["notes"]["note"].to_list() if "notes" in self._parts else []

    def save(self, path: PathLike, *, data: bool = True) -> None:
        """Write the model to one file. With `data=False`, leave the training data out."""
        facts = self.facts
        private = (*self._user_data, "notes")  # notes name files
        names = [name for name in self._parts if data or not name.startswith(private)]
        model_file.write(path, self.kind, facts, {name: self._parts[name] for name in names})

    @classmethod
    def _from_facts(cls, facts: dict[str, Any]) -> Self:
        """An unfitted task with the settings that these facts record."""
        raise NotImplementedError

    def _summary(self) -> dict[str, Any]:
        raise NotImplementedError

    def info(self) -> pl.DataFrame:
        """What the model is and how it was made: `name`, `value`."""
        rows = {"task": self.kind} | self._summary() | {"seed": self.facts["seed"]}
        rows["made with"] = f"dyadica {self.facts['dyadica']}"
        return pl.DataFrame({"name": list(rows), "value": list(map(str, rows.values()))})

    def __repr__(self) -> str:
        if not self._facts:
            return f"{type(self).__name__}(not fitted)"
        shown = list(self._summary().items())[:4]
        return f"{type(self).__name__}({', '.join(f'{name}: {value}' for name, value in shown)})"


def parts_of(fit: Fit, prefix: str = "") -> dict[str, Any]:
    learned = {f"{prefix}learned.{name}": value for name, value in fit.learned.items()}
    return {f"{prefix}H": fit.H, f"{prefix}losses": np.array(fit.losses), **learned}


def fit_from(parts: Parts, prefix: str = "") -> Fit:
    return Fit(parts[f"{prefix}H"], learned=parts.under(f"{prefix}learned."))


def settings_text(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items() if value is not None)


def as_list(ids: Any) -> list[Any]:
    """One id, or any collection of them."""
    if isinstance(ids, str | Integral | float):
        return [ids]
    return ids.tolist() if hasattr(ids, "tolist") else list(ids)


def ragged(values: pl.Series, places: np.ndarray) -> pl.Series:
    """A list for each row of places, without the places that are -1."""
    if places.shape[1] == 0 or len(places) == 0:
        return pl.Series([[]] * len(places), dtype=pl.List(values.dtype))
    chosen = values.gather(pl.Series(places.reshape(-1)).replace(-1, None))
    lists = chosen.reshape(places.shape).arr.to_list()
    return lists.list.drop_nulls() if (places < 0).any() else lists


def check_names(model: str, settings: dict[str, Any], allowed: Sequence[str]) -> None:
    if unknown := sorted(set(settings) - set(allowed)):
        raise DyadicaError(
            f"The model {model!r} has no setting {unknown[0]!r}. It has: "
            f"{', '.join(allowed) or 'none'}."
        )
