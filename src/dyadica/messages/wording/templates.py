"""How figures become words.

A template is a format string with three more kinds of field: `{rows:row}` gives "1 row" or
"2,000 rows", `{files:list}` joins a list, and `{columns:quoted}` also quotes its members.
"""

from collections.abc import Iterable, Mapping
from itertools import islice
from string import Formatter
from typing import NamedTuple

Figure = int | float | str | list[int | str]
MOST_LISTED = 30


class Wording(NamedTuple):
    """`public` is True if its text figures are never the user's, or else a template without any."""

    text: str
    public: str | bool
    is_warning: bool


def choice(text: str, public: str | bool = False) -> Wording:
    """What was chosen. Python logs it at level INFO."""
    return Wording(text, public, is_warning=False)


def warning(text: str, public: str | bool = False) -> Wording:
    """What was left out or replaced. Python shows it too, unless logging says otherwise."""
    return Wording(text, public, is_warning=True)


def counted(count: int, noun: str) -> str:
    """A count with its noun in the right number: "1 row", "2,000 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(names: Iterable[object], most: int = MOST_LISTED, quoted: bool = True) -> str:
    first = list(islice(names, most + 1))
    return ", ".join(map(repr if quoted else str, first[:most])) + ", ..." * (len(first) > most)


class _Formatter(Formatter):
    def format_field(self, value: object, format_spec: str) -> str:
        if isinstance(value, list):
            return listing(value, quoted=format_spec == "quoted")
        if isinstance(value, int) and len(format_spec) > 1 and format_spec[0].isalpha():
            return counted(value, format_spec)
        return format(value, format_spec)


def filled(template: str, figures: Mapping[str, Figure]) -> str:
    return _Formatter().vformat(template, (), figures)
