"""The keywords that readers take."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from typing import Any, ClassVar, Self

from dyadica.io.tabular.columns import JOINED, NONE, plain
from dyadica.messages import InputError, listing


def check_names(given: Iterable[str], known: Collection[str], subject: str) -> None:
    for name in sorted(given):
        if name not in known:
            near = get_close_matches(name, known, n=1)
            advice = (
                f"Did you mean {near[0]}?" if near else f"These do: {listing(known, 40, False)}."
            )
            raise InputError(f"The option {name} does not apply to {subject}. {advice}")


def option_names(options: type) -> list[str]:
    return [each.name for each in fields(options) if not each.kw_only]


@dataclass(frozen=True)
class Options:
    """The base of a reader's dataclass of options. An unknown one is an `InputError`."""

    subject: ClassVar[str]
    # The columns that a fit found. A few new rows would not show as much, and might mislead.
    earlier_roles: Mapping[str, str] = field(default_factory=dict, kw_only=True)

    def __new__(cls, *_: Any, **given: Any) -> Self:
        check_names(given.keys() - {"earlier_roles"}, option_names(cls), cls.subject)
        return super().__new__(cls)

    def as_before(self, names: Sequence[str]) -> Self:
        """With each open role given to its earlier column, if a table of these names has that."""
        given = {name: getattr(self, name) for name in option_names(type(self))}
        taken = {plain(str(value)) for name, value in given.items() if name.endswith("_col")}
        free = {plain(name): name for name in names if plain(name) not in taken} | {NONE: NONE}
        chosen: dict[str, Any] = {}
        for role, earlier in self.earlier_roles.items():
            parts = earlier.split(JOINED) if role == "text" else [earlier]
            found = [free[plain(part)] for part in parts if plain(part) in free]
            is_open = given.get(f"{role}_col", "") is None
            if is_open and len(found) == len(parts) and not earlier.isdecimal():
                chosen[f"{role}_col"] = found if role == "text" else found[0]
        return replace(self, **chosen)
