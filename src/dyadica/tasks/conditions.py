"""`where`: which items or documents meet some conditions on their columns."""

import difflib
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
import polars as pl

from dyadica.io.tabular.columns import MISSING
from dyadica.messages import InputError, listing, say
from dyadica.messages.wording.templates import counted
from dyadica.tasks.attributes import Attribute, amounts, folded
from dyadica.tasks.frames import as_list

COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_CONDITION = re.compile(r"(?s)(!=|<=|>=|<|>)\s*(.*)")
# The first two of each are clear anywhere, and the rest in a column that holds nothing else.
_FLAGS = ("true", "yes", "y", "t", "1"), ("false", "no", "n", "f", "0")
_FLAG_CELLS = {*_FLAGS[0], *_FLAGS[1], *MISSING}
_CODE = re.compile(r"0\d|\d{16}|\d+e\d")  # 007 is not 7, and a float would round a long one
MOST_COMPARED = 5000  # values, in looking for one that was misspelt
MOST_SHOWN = 12


@dataclass(frozen=True)
class Later:
    """A figure for a note that is slow to find, and is not looked for if notes are silenced."""

    find: Callable[[], str]

    def __str__(self) -> str:
        return self.find()


def _number(text: str) -> float | None:
    """With a decimal comma or a currency, if need be."""
    try:
        return float(text) if np.isfinite(float(text)) else None
    except ValueError:
        return amounts(pl.Series([text]))[0] if re.search(r"\d", text) else None


def _spellings(attribute: Attribute, value: str) -> Iterable[str]:
    """Of a folded value, which may mean true or false."""
    for words in _FLAGS:
        if value in words and attribute.column_of.keys() <= _FLAG_CELLS:
            return words
        if value in words[:2]:
            return words[:2]
    return (value,)


def _equal(attribute: Attribute, text: str) -> np.ndarray:
    value = folded(text)
    if not value:
        return attribute.labels.row_lengths == 0
    marks = [attribute.having(spelling) for spelling in _spellings(attribute, value)]
    if not _CODE.match(value) and (number := _number(text)) is not None:
        marks.append(attribute.with_number(number))
    return reduce(operator.or_, marks)


def _suggestion(attribute: Attribute, text: str) -> str:
    values = attribute.values
    if len(values) <= MOST_SHOWN:
        return f" Its values are {listing(values)}." if len(values) else ""
    value = folded(text)
    near = (
        values if len(values) <= MOST_COMPARED else values.filter(values.str.head(2) == value[:2])
    )
    close = difflib.get_close_matches(value, near.head(MOST_COMPARED).to_list(), n=3, cutoff=0.7)
    longer = values.filter(values.str.contains(value, literal=True)).head(3).to_list()
    found = list(dict.fromkeys(close + longer))[:3] if _number(text) is None else []
    return f" Did you mean {' or '.join(map(repr, found))}?" if found else ""


def _with_value(attribute: Attribute, text: str, noun: str) -> np.ndarray:
    marked = attribute.remembered(_equal, text)
    if not marked.any():
        suggestion = Later(partial(attribute.remembered, _suggestion, text))
        say("no_such_value", noun=noun, value=text, column=attribute.name, suggestion=suggestion)
    return marked


def _in_range(attribute: Attribute, condition: str) -> np.ndarray:
    sign, text = condition.split(" ", 1)
    numbers, limit = attribute.numbers, _number(text)
    assert numbers is not None and limit is not None
    return COMPARISONS[sign](numbers, limit)


def _compared(attribute: Attribute, sign: str, text: str, noun: str) -> np.ndarray:
    if sign == "!=":
        return ~_with_value(attribute, text, noun)
    if attribute.numbers is None:
        raise InputError(
            f"The column {attribute.name!r} holds no numbers to compare with {sign + text!r}: "
            f"it has {listing(attribute.values, 3) or 'nothing'}."
        )
    if _number(text) is None:
        raise InputError(f"{text!r} is no clear number to compare {attribute.name!r} with.")
    if len(unread := attribute.unread):
        example = attribute.cells[int(unread[0])]
        say(
            "not_comparable",
            rows=counted(len(unread), noun),
            column=attribute.name,
            example=example,
        )
    return attribute.remembered(_in_range, f"{sign} {text}")


def _texts(column: str, wanted: Any) -> list[str]:
    """A blank cell is asked for by None."""
    values = as_list(wanted) if isinstance(wanted, Iterable) else [wanted]
    is_nested = any(isinstance(one, Iterable) and not isinstance(one, str) for one in values)
    if is_nested or isinstance(wanted, Mapping):
        raise InputError(
            f'Give {column!r} a value, a comparison such as "<=5", or a list of those; '
            f"got {wanted!r}."
        )
    return ["" if one is None else str(one).strip() for one in values]


def _meeting(attribute: Attribute, wanted: Any, noun: str) -> np.ndarray:
    """Any of the values, and all of the comparisons. "<5 years" may itself be a value."""
    texts = _texts(attribute.name, wanted)
    values = []
    conditions = []
    for text in texts:
        condition = _CONDITION.fullmatch(text)
        if condition is None or (attribute.numbers is None and folded(text) in attribute.column_of):
            values.append(_with_value(attribute, text, noun))
        else:
            conditions.append(_compared(attribute, condition[1], condition[2], noun))
    if values or not texts:
        conditions.append(reduce(operator.or_, values or [np.zeros(len(attribute.cells), bool)]))
    return reduce(operator.and_, conditions)


def check_where(where: Any) -> None:
    if where is not None and not isinstance(where, Mapping):
        raise InputError(f'where maps columns to values, as {{"category": "tea"}}; got {where!r}.')


def meeting(
    where: Mapping[str, Any], attribute: Callable[[str], Attribute], noun: str
) -> np.ndarray:
    """Marks the rows, each a `noun`, that meet all of some conditions. Do not change the result."""
    marks = (_meeting(attribute(column), wanted, noun) for column, wanted in where.items())
    marked = reduce(operator.and_, marks)
    if not marked.any():
        say("no_row_matches", noun=noun, columns=list(where))
    return marked
