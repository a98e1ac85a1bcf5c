"""The one check of how a source is read.

Names and positions only propose a reading. Each proposal is held against the cells, and reading
goes on if one clearly fits. Otherwise the user sees the first rows and the flag for each reading.
"""

import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from dyadica.io.tabular import columns
from dyadica.io.tabular.contents import LEAST_EVIDENCE, Contents, Sample
from dyadica.messages import InputError, listing, say

Choice = TypeVar("Choice")
Roles = dict[str, str | None]
BY_CONTENT = 100  # the rank of a proposal that no name supports
MOST_SHOWN = 8
SHOWN_CHARACTERS = 24


class Objection(NamedTuple):
    cause: str  # what the cells do, such as "is mostly blank"
    final: bool = True  # or else a doubt: the reading stands if nothing else could


@dataclass(frozen=True)
class Reading(Generic[Choice]):
    choice: Choice
    meaning: str
    flags: str  # with which the user asks for it
    objection: Objection | None = None
    rank: int = 0  # of the readings that fit, the lowest is meant
    only_contests: bool = False  # too weak to be taken, yet enough to stop a doubted one


def _shown(row: Sequence[object]) -> str:
    cells = ["" if cell is None else str(cell) for cell in row[:MOST_SHOWN]]
    most = SHOWN_CHARACTERS if len(cells) > 1 else 3 * SHOWN_CHARACTERS
    cells = [cell if len(cell) <= most else cell[: most - 3] + "..." for cell in cells]
    printable = ("".join(c if c.isprintable() else " " for c in cell) for cell in cells)
    return " | ".join(printable) + " | ..." * (len(row) > MOST_SHOWN)


def refusal(
    problem: str, rows: Iterable[Sequence[object]], readings: Sequence[Reading[Choice]]
) -> InputError:
    lines = [problem, "The first rows:", *(f"    {_shown(row)}" for row in rows)]
    if readings:
        lines.append("Readings that could fit:")
    for reading in readings[:MOST_SHOWN]:
        doubt = f" (but it {reading.objection.cause})" if reading.objection else ""
        lines.append(f"    {reading.flags[:200]}: {reading.meaning[:200]}{doubt}")
    return InputError("\n".join(lines))


def settle(
    readings: Sequence[Reading[Choice]],
    sample: Sample | None,
    problem: Callable[[list[Reading[Choice]]], str] = lambda _: "Cannot tell how to read this.",
) -> Reading[Choice] | None:
    """The one reading that clearly fits, or None if none could. Several are refused."""
    unopposed = [reading for reading in readings if reading.objection is None]
    rivals = [reading for reading in unopposed if reading.only_contests]
    standing = [reading for reading in unopposed if not reading.only_contests]
    if standing:
        rivals = []
    else:
        doubted = [r for r in readings if r.objection and not r.objection.final]
        standing = [reading for reading in doubted if not reading.only_contests]
    if not standing:
        return None
    best = min(reading.rank for reading in standing)
    left = [reading for reading in standing if reading.rank == best] + rivals
    if len(left) > 1:
        raise refusal(problem(left), sample.first_rows() if sample else [], left)
    return left[0]


def first_objection(demands: Iterable[tuple[str, Callable[[], bool]]]) -> Objection | None:
    """To a layout, from each cause with the test that it holds. Later tests are spared."""
    return next((Objection(cause) for cause, holds in demands if holds()), None)


Demand = tuple[Callable[[Contents], bool], Objection]  # the objection, and when it holds

_EMPTY: Demand = (lambda column: column.filled == 0, Objection("is empty"))
_VOID: Demand = (lambda column: column.is_void, Objection("is empty"))
_MOSTLY_BLANK: Demand = (
    lambda column: 0 < column.filled < 0.5,
    Objection("is mostly blank", False),
)
_NO_NUMBERS: Demand = (lambda column: not column.is_numeric, Objection("holds no numbers", False))
_NAMES_A_THING: list[Demand] = [
    (lambda column: column.is_date, Objection("holds dates", False)),
    (lambda column: column.numbers_rows, Objection("numbers the rows", False)),
    (lambda column: column.is_fractional, Objection("holds fractions", False)),
]
DEMANDS: dict[str, list[Demand]] = {
    "text": [
        (lambda column: column.filled == 0, Objection("is empty", False)),
        (lambda column: column.is_numeric, Objection("holds numbers")),
        (lambda column: column.is_date and column.words < 4, Objection("holds dates")),
        _MOSTLY_BLANK,
        (lambda column: column.words < 2, Objection("holds single words or codes", False)),
        (lambda column: column.variety < 0.02, Objection("repeats a few values", False)),
    ],
    # A few new rows may all be those of guests.
    "user": [(lambda column: column.is_void, Objection("is empty", False)), *_NAMES_A_THING],
    "item": [
        _VOID,
        *_NAMES_A_THING,
        _MOSTLY_BLANK,
        (lambda column: column.numbers_lines, Objection("numbers the lines of each order", False)),
        (
            lambda column: len(column.cells) >= 100 and not column.has_distinct(5),
            Objection("has very few distinct values", False),
        ),
    ],
    "order": [_EMPTY, _MOSTLY_BLANK],
    "rating": [_EMPTY, _NO_NUMBERS],
    "count": [_EMPTY, _NO_NUMBERS],
    "weight": [_EMPTY, _NO_NUMBERS],
    "date": [
        _EMPTY,
        (lambda column: not column.share(r"\d"), Objection("holds no dates")),
        (
            lambda column: not column.is_time and not column.is_numeric,
            Objection("holds no usual dates", False),
        ),
    ],
}
DESCRIBING = {
    "title",
    "item title",
    "label",
    "date",
}  # of two with a name for it, the first will do


def objection_to(role: str, column: Contents) -> Objection | None:
    return next((why for holds, why in DEMANDS.get(role, [_VOID]) if holds(column)), None)


def flag(role: str, name: str) -> str:
    return f"--{role}-col {shlex.quote(name)}"


def meaning_of(sample: Sample, role: str, name: str) -> str:
    example = _shown(sample[name].cells.head(1).to_list())
    return f"{name!r} is the {role}" + f", such as {example!r}" * bool(example)


def column_as(
    sample: Sample, role: str, name: str, rank: int, only_contests: bool = False
) -> Reading[str]:
    objection = objection_to(role, sample[name])
    return Reading(
        name, meaning_of(sample, role, name), flag(role, name), objection, rank, only_contests
    )


def _against_doubted(sample: Sample, role: str, name: str, rank: int) -> list[Reading[str]]:
    """A lesser name can take the place of a doubted user or item only if its values repeat."""
    if sample[name].variety == 1 and len(sample[name].cells) >= LEAST_EVIDENCE:
        return []
    is_vague = columns.plain(name) in ("title", "description")  # as is a review's headline
    return [column_as(sample, role, name, rank, only_contests=is_vague)]


def choose_column(
    sample: Sample,
    role: str,
    taken: Iterable[str | None] = (),
    by_content: Callable[[list[str], list[Reading[str]]], Iterable[Reading[str]]] | None = None,
) -> str | None:
    """The column whose name and cells fit a role.

    If none does, `by_content` may propose others, given the free names and the readings so far.
    """
    excluded = set(taken)
    free = [name for name in sample.names if name not in excluded]
    readings: list[Reading[str]] = []
    for rank, names in enumerate(columns.named_for(role, free)):
        doubted = any(reading.objection and not reading.objection.final for reading in readings)
        for place, name in enumerate(names):
            order = rank * 10 + (min(place, 9) if role in DESCRIBING else 0)
            if doubted and role in ("user", "item"):
                readings += _against_doubted(sample, role, name, order)
            else:
                readings.append(column_as(sample, role, name, order))
        if any(reading.objection is None for reading in readings):
            break
    else:
        named = {reading.choice for reading in readings}
        if by_content is not None:
            readings += by_content([name for name in free if name not in named], readings[:])
    return settle_column(sample, role, readings)


def settle_column(sample: Sample, role: str, readings: Sequence[Reading[str]]) -> str | None:
    """The column that clearly fits a role, with a note on each name that its cells overruled."""

    def problem(left: list[Reading[str]]) -> str:
        names = listing((reading.choice for reading in left), MOST_SHOWN)
        return (
            f"The {role} column could be any of {names}. Choose with {columns.choose_with(role)}."
        )

    chosen = settle(readings, sample, problem)
    for reading in readings:
        if reading.objection and reading is not chosen and reading.rank < BY_CONTENT:
            say("name_overruled", name=reading.choice, role=role, cause=reading.objection.cause)
    return None if chosen is None else chosen.choice


def given_roles(sample: Sample, given: Mapping[str, str | None]) -> Roles:
    """The column, or None for "none", of each role that the user chose. That is never checked."""
    return {
        role: columns.given_column(sample.names, role, name)
        for role, name in given.items()
        if name is not None
    }


def choose_columns(sample: Sample, given: Mapping[str, str | None]) -> Roles:
    """A column, or None, for each role: as given, or else by name and cells."""
    found = given_roles(sample, given)
    for role in given:
        if role not in found:
            found[role] = choose_column(sample, role, found.values())
    return {role: found[role] for role in given}


def missing_column(sample: Sample, roles: Sequence[str], free: Sequence[str]) -> InputError:
    """The refusal of a table in which nothing proposes a column for these roles."""
    readings = [column_as(sample, role, name, BY_CONTENT) for name in free[:30] for role in roles]
    return refusal(
        f"Cannot tell the {' and '.join(roles)} among the columns {listing(sample.names, 12)}. "
        f"Choose with {columns.choose_with(roles[0])}.",
        sample.first_rows(),
        [reading for reading in readings if reading.objection is None],
    )
