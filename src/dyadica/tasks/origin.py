"""How a model came to be: what the user asked for, and what reading and fitting said."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from dyadica.io.interactions.kinds import parse_weights
from dyadica.io.tabular.columns import JOINED, roles_said
from dyadica.messages import Note
from dyadica.schema import Component, Sizes, private, public
from dyadica.tasks.frames import as_list

Settings = dict[str, Any]  # a user's own, which the model that takes them checks
LEAST_SHARING = 3  # documents, for a model without its data to keep anything of them


def without_device(settings: Mapping[str, Any]) -> Settings:
    """A file has no say in where it is run."""
    return {name: value for name, value in settings.items() if name != "device"}


def names_a_place(settings: Settings) -> bool:
    return bool(settings.keys() & {"device", "client"})


def is_lasting(option: str) -> bool:
    """Whether an option of reading says what cells mean, and so holds for later files too."""
    return option.endswith("_col") or option in ("unrated", "event_weights")


def overruled(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> Settings:
    """Options of reading. Weights for some kinds of event leave those of the others in place."""
    options = {**earlier, **later}
    if "event_weights" in options:
        first, second = (parse_weights(each.get("event_weights")) for each in (earlier, later))
        options["event_weights"] = {**first, **second}
    return options


def settings_text(settings: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items() if value is not None)


class Batch(NamedTuple):
    """What one fit or update was given, so that a second sending is known."""

    name: str
    size: int

    @classmethod
    def of(cls, hashes: np.ndarray) -> Self:
        """From a hash of each row, in any order."""
        return cls(f"{int(hashes.sum(dtype=np.uint64)):016x}", len(hashes))


class Origin(Component):
    model: str = public()  # as it was asked for, and so perhaps "auto"
    settings: Settings = public()
    seed: int = public()
    version: str = public()  # of dyadica
    column_options: Settings = public()  # which an update reads by too
    notes: list[Note] | None = private()
    # The size of each set of documents or edges that it has taken, by a hash of them all.
    batches: dict[str, int] = public(default_factory=dict)

    def has_taken(self, batch: Batch) -> bool:
        return self.batches.get(batch.name) == batch.size

    def with_batch(self, batch: Batch) -> Self:
        return self.replaced(batches=self.batches | {batch.name: batch.size})

    def for_others(self) -> Self:
        """The hash of a document or two would let someone confirm a guess at them."""
        return self.replaced(
            batches={name: size for name, size in self.batches.items() if size >= LEAST_SHARING}
        )

    @property
    def reading_options(self) -> Settings:
        """For further files: the columns that the fit was told to read, and those that it found."""
        options = dict(self.column_options)
        roles = roles_said(self.notes or ())
        # A file of purchases alone may lack the column of kinds.
        if not str(options.get("event_col") or 0).isdecimal():
            roles["event"] = options.pop("event_col")
        return options | {"earlier_roles": roles}

    @property
    def preferred_columns(self) -> Settings:
        """The same as a preference: where a table has no such column, one is found."""
        told = {
            name.removesuffix("_col"): JOINED.join(map(str, as_list(column)))
            for name, column in self.column_options.items()
            if name.endswith("_col") and column is not None
        }
        return {"earlier_roles": told | roles_said(self.notes or ())}

    def is_consistent(self, sizes: Sizes) -> bool:
        worded = all(str(note) is not None for note in self.notes or ())
        columns = all(map(is_lasting, self.column_options))
        return worded and columns and not names_a_place(self.settings)
