"""How a model came to be: what the user asked for, and what reading and fitting said."""

from collections.abc import Mapping
from typing import Any

from dyadica.io.tabular.columns import roles_said
from dyadica.messages import Note
from dyadica.schema import Component, Sizes, private, public

Settings = dict[str, Any]  # a user's own, which the model that takes them checks


def without_device(settings: Mapping[str, Any]) -> Settings:
    """A file has no say in where it is run."""
    return {name: value for name, value in settings.items() if name != "device"}


def names_a_place(settings: Settings) -> bool:
    return bool(settings.keys() & {"device", "client"})


def is_lasting(option: str) -> bool:
    """Whether an option of reading says what cells mean, and so holds for later files too."""
    return option.endswith("_col") or option == "unrated"


def settings_text(settings: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items() if value is not None)


class Origin(Component):
    model: str = public()  # as it was asked for, and so perhaps "auto"
    settings: Settings = public()
    seed: int = public()
    version: str = public()  # of dyadica
    column_options: Settings = public()  # which an update reads by too
    notes: list[Note] | None = private()

    @property
    def reading_options(self) -> Settings:
        """For further files: the columns that the fit was told to read, and those that it found."""
        return self.column_options | {"earlier_roles": roles_said(self.notes or ())}

    def is_consistent(self, sizes: Sizes) -> bool:
        worded = all(str(note) is not None for note in self.notes or ())
        columns = all(map(is_lasting, self.column_options))
        return worded and columns and not names_a_place(self.settings)
