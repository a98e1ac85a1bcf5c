"""Which items a query may list: by their names, or by the columns of the catalogue."""

import difflib
import operator
import re
from collections.abc import Iterable, Mapping
from functools import partial, reduce
from typing import Any

import numpy as np
import polars as pl

from dyadica.io.tabular.columns import MISSING
from dyadica.messages import InputError, listing, say
from dyadica.tasks.frames import as_list
from dyadica.tasks.recommender.directory import Directory, Later, folded
from dyadica.tasks.recommender.items.catalogue import Attribute, Catalogue, amounts

COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_CONDITION = re.compile(r"(?s)(!=|<=|>=|<|>)\s*(.*)")
# The first two of each are clear anywhere, and the rest in a column that holds nothing else.
_FLAGS = ("true", "yes", "y", "t", "1"), ("false", "no", "n", "f", "0")
_FLAG_CELLS = {*_FLAGS[0], *_FLAGS[1], *MISSING}
_CODE = re.compile(r"0\d|\d{16}|\d+e\d")  # 007 is not 7, and a float would round a long one
MOST_COMPARED = 5000  # values, in looking for one that was misspelt
MOST_SHOWN = 12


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


def _with_value(attribute: Attribute, text: str) -> np.ndarray:
    marked = attribute.remembered(_equal, text)
    if not marked.any():
        suggestion = Later(partial(attribute.remembered, _suggestion, text))
        say("unknown_value", value=text, column=attribute.name, suggestion=suggestion)
    return marked


def _compared(attribute: Attribute, sign: str, text: str) -> np.ndarray:
    if sign == "!=":
        return ~_with_value(attribute, text)
    numbers = attribute.numbers
    if numbers is None:
        raise InputError(
            f"The column {attribute.name!r} holds no numbers to compare with {sign + text!r}: "
            f"it has {listing(attribute.values, 3) or 'nothing'}."
        )
    if (limit := _number(text)) is None:
        raise InputError(f"{text!r} is no clear number to compare {attribute.name!r} with.")
    if len(unread := attribute.unread):
        example = attribute.cells[int(unread[0])]
        say("no_number_to_compare", items=len(unread), column=attribute.name, example=example)
    return COMPARISONS[sign](numbers, limit)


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


def _meeting(attribute: Attribute, wanted: Any) -> np.ndarray:
    """Any of the values, and all of the comparisons. "<5 years" may itself be a value."""
    texts = _texts(attribute.name, wanted)
    values = []
    conditions = []
    for text in texts:
        condition = _CONDITION.fullmatch(text)
        if condition is None or (attribute.numbers is None and folded(text) in attribute.column_of):
            values.append(_with_value(attribute, text))
        else:
            conditions.append(_compared(attribute, *condition.groups()))
    if values or not texts:
        conditions.append(reduce(operator.or_, values or [np.zeros(len(attribute.cells), bool)]))
    return reduce(operator.and_, conditions)


def needed_catalogue(catalogue: Catalogue | None, columns: Iterable[str]) -> Catalogue:
    if catalogue is None:
        raise InputError(
            f"This model has no catalogue, and so no column {listing(columns)}. Train it with "
            "--items CATALOGUE (items= in Python)."
        )
    return catalogue


def _where(catalogue: Catalogue, where: Mapping[str, Any]) -> np.ndarray:
    marks = (_meeting(catalogue.attribute(column), wanted) for column, wanted in where.items())
    marked = reduce(operator.and_, marks)
    if not marked.any():
        say("nothing_matches", columns=list(where))
    return marked


def allowed_items(
    items: Directory, catalogue: Catalogue | None, allow: Any, deny: Any, where: Any
) -> np.ndarray | None:
    """Marks the items that pass every filter; None if there is no filter."""
    if where is not None and not isinstance(where, Mapping):
        raise InputError(f'where maps columns to values, as {{"category": "tea"}}; got {where!r}.')
    marks = [_where(needed_catalogue(catalogue, where), where)] if where else []
    if allow is not None:
        marks.append(items.matching(as_list(allow)))
    if deny is not None:
        marks.append(~items.matching(as_list(deny)))
    return reduce(operator.and_, marks) if marks else None
