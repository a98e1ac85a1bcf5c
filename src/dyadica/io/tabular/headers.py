"""What stands above a table's data: a title, a header, and rows that describe the columns."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import polars as pl

from dyadica.io.tabular import frames
from dyadica.io.tabular.columns import MISSING, known_names, plain
from dyadica.io.tabular.contents import stacked
from dyadica.io.tabular.readings import Reading, refusal
from dyadica.messages import InputError, listing, say

MOST_TITLE_ROWS = 20
MOST_DESCRIBING_ROWS = 3
JUDGED_COLUMNS = 50  # the first few tell as much as thousands
JUDGED_ROWS = 100
NUMBER = r"[-+−]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?"
NUMBER_OR_DATE = re.compile(rf"{NUMBER}|\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}([ T,].*)?")

Row = Sequence[str | None]


def numbered_run(names: Row) -> list[str]:
    """The longest stretch of names such as item1, item2, item3."""

    def stem_and_offset(place: int) -> tuple[str, int]:
        match = re.fullmatch(r"(\D*)([0-9]{1,9})", (names[place] or "").strip())
        return (match[1], int(match[2]) - place) if match else ("?", place)

    runs = (list(places) for _, places in groupby(range(len(names)), stem_and_offset))
    longest = max(runs, key=len, default=[])
    return [str(names[place]) for place in longest] if len(longest) > 1 else []


def _numbers_the_columns(row: Row, below: Sequence[Row]) -> bool:
    run = numbered_run(row[:JUDGED_COLUMNS])
    if len(run) < 3 or 2 * len(run) <= len(row[:JUDGED_COLUMNS]) or not below:
        return False
    stem = run[0].strip().rstrip("0123456789")
    if not stem and run[0].strip() not in ("0", "1"):
        return False
    if not stem and len(run) >= 8 and all(len(other) == len(row) for other in below):
        return True
    cells = [cell.strip() for other in below[:20] for cell in other[:JUDGED_COLUMNS] if cell]
    alike = sum(cell.startswith(stem) and cell[len(stem) :].isdecimal() for cell in cells)
    return 2 * alike < len(cells)


def _is_title(row: Row, below: Sequence[Row]) -> bool:
    """A lone cell, which nothing below resembles. A basket of one item is none."""
    body = below[MOST_TITLE_ROWS:-3]  # a table may also end with a remark
    lone = sum(not any(other[1:JUDGED_COLUMNS]) and bool(other[0]) for other in body)
    return lone <= len(body) / 50 and not any(row[0] in other for other in below)


def _groups_the_names(rows: Sequence[Row]) -> bool:
    """Whether the first of three rows only gathers the names below it under a few headings."""
    if len(rows) < 3:
        return False
    headings, names, data = (row[:JUDGED_COLUMNS] for row in rows)
    numbers = [
        sum(bool(re.fullmatch(NUMBER, cell or "")) for cell in row)
        for row in (headings, names, data)
    ]
    has_few = 2 * len(set(filter(None, headings))) <= len(names) == len(set(names))
    return has_few and numbers[0] == numbers[1] == 0 and 2 * numbers[2] > len(data)


def first_table_row(rows: Sequence[Row], given: Sequence[str]) -> tuple[int, bool]:
    """The place of the header or first data row, below any title, and whether it is a header."""
    filled = [len(row) - row.count(None) - row.count("") for row in rows]
    usual = Counter(filled[len(filled) // 2 :]).most_common(1)[0][0]
    for place, row in enumerate(rows[:MOST_TITLE_ROWS]):
        known = known_names(row[:JUDGED_COLUMNS], given)
        numbers = any(re.fullmatch(r"\D?[\d.,]+", str(cell)) for cell in row[:JUDGED_COLUMNS])
        # One known name could be a word of a title or of the data, unless the row is full.
        if known > 1 and (place == 0 or filled[place] >= usual - 1):
            return place, True
        if _groups_the_names(rows[place : place + 3]):
            return place + 1, True
        if _numbers_the_columns(row, rows[place + 1 :]):
            return place, True
        if filled[place] < usual:
            continue
        if known and not numbers:
            return place, True
        if place < len(rows) - 1 and known_names(rows[place + 1][:JUDGED_COLUMNS], given) < 2:
            break
    for place, row in enumerate(rows):
        if filled[place] >= min(usual, 2) or not row[0] or not _is_title(row, rows[place + 1 :]):
            return place, False
    return 0, False


def _pattern(cell: str) -> str:
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", cell))


def _has_header(cells: pl.DataFrame, path: Path) -> bool:
    """Judge a first row without known names by whether it resembles the rows below."""
    votes = 0
    below = 1 + MOST_DESCRIBING_ROWS * (cells.height > 20)  # such rows may repeat the names
    judged = cells[:5000, :JUDGED_COLUMNS]
    pool = stacked(judged.slice(below))
    for place, column in enumerate(judged):
        first = (column[0] or "").strip()
        rest = column.slice(below).drop_nulls().str.strip_chars()
        if rest.is_empty():
            continue
        if not first:  # only a frame's index goes without a name
            votes += -1 if place else column.null_count() == 1
        elif (rest == first).any():
            votes -= 2
        elif first.lower() in MISSING:
            continue
        elif rest.str.contains(r"\d").all() and not re.search(r"\d", first):
            return True
        elif not re.fullmatch(NUMBER, first) and rest.str.contains(f"^{NUMBER}$").all():
            votes += 2
        elif len(first.split()) > 4 or first in pool:
            votes -= 2
        elif re.search(r"\d", first) and _pattern(first) in set(map(_pattern, rest.head(100))):
            votes -= 1
        elif rest.n_unique() < len(rest) / 3 or (rest.str.count_matches(" ") > 3).mean() == 1:
            votes += 1
        if abs(votes) > 10:
            break
    if votes == 0 and cells.height > 1:
        raise refusal(
            f"{path}: cannot tell whether the first row ({listing(map(str, cells.row(0)), 8)}) is "
            "a header. Say which with --header or --no-header (header= in Python).",
            cells.head(4).rows(),
            [
                Reading(True, "the first row names the columns", "--header"),
                Reading(False, "the first row is data", "--no-header"),
            ],
        )
    return votes > 0


def _describing_rows(header: Row, rows: Sequence[Row]) -> int:
    """How many rows under the header give questions, units or types, where data has numbers."""
    data = rows[MOST_DESCRIBING_ROWS:]

    def is_value(cell: str | None) -> bool:
        return NUMBER_OR_DATE.fullmatch((cell or "").strip()) is not None

    def is_words(cell: str | None) -> bool:
        return not is_value(cell) and (cell or "").strip().lower() not in MISSING

    if not rows or any(map(is_value, rows[0][1:])):  # as in nearly every table
        return 0
    typed = [
        place
        for place in range(len(header))
        if sum(is_value(row[place]) for row in data) >= 2
        and not any(is_words(row[place]) for row in data)
    ]
    for count, row in enumerate(rows[:MOST_DESCRIBING_ROWS]):
        worded = [place for place in typed if is_words(row[place])]
        restates = any(plain(row[place]) == plain(header[place]) for place in worded)
        lacks_key = len(typed) > 1 and not row[0] and all(other[0] for other in data)
        follows = count > 0 and len(worded) > 0
        describes = len(worded) > 1 or restates or lacks_key or follows
        if not describes or any(is_value(row[place]) for place in typed):
            return count
    return MOST_DESCRIBING_ROWS if typed else 0


def _without_blank_rows(cells: pl.DataFrame) -> pl.DataFrame:
    printed = cells.to_series().is_between(pl.lit("!"), pl.lit("\x7f")).fill_null(False)
    if printed.all():  # far quicker than a look at every cell
        return cells
    if cells.width > JUDGED_COLUMNS:
        rows = (~printed).arg_true()
        blank = [not "".join(filter(None, row)).strip() for row in cells[rows].rows()]
        return cells.filter(
            pl.repeat(True, len(cells), eager=True).scatter(rows.filter(blank), False)
        )
    return cells.filter(~pl.all_horizontal(pl.all().str.strip_chars().fill_null("") == ""))


def _without_repeats(body: pl.DataFrame, header: Row, path: Path) -> pl.DataFrame:
    same = pl.repeat(True, len(body), eager=True)
    for place, cell in enumerate(header[:JUDGED_COLUMNS]):
        same &= body.to_series(place).eq_missing(cell)
        if not same.any():
            return body
    say("repeated_header", path=path, repeats=same.sum())
    return body.filter(~same)


def _distinct_names(header: Row) -> list[str]:
    names: dict[str, None] = {}
    for place, cell in enumerate(header, 1):
        name = (cell or "").strip() or f"column {place}"
        while name in names:
            name = f"{name} ({place})"
        names[name] = None
    return list(names)


def name_columns(
    cells: pl.DataFrame, path: Path, header: bool | None, given: Sequence[str], is_piece: bool
) -> pl.DataFrame:
    """Drop blank rows and any title, and take the header. Without one, columns are 1, 2, ..."""
    cells = _without_blank_rows(cells) if cells.width else cells
    if header or not is_piece:  # a piece's numbered columns must keep their places
        opening = cells.row(0) if cells.height else ()
        unnamed = (name for name, cell in zip(cells.columns, opening, strict=False) if cell is None)
        empty = [name for name in unnamed if cells[name].null_count() == cells.height]
        cells = cells.drop(empty) if empty else cells
    if cells.is_empty():
        raise InputError(f"{path} is empty.")
    if header is not False and not is_piece:
        start, named = first_table_row(cells[:JUDGED_ROWS, :JUDGED_COLUMNS].rows(), given)
        if start:
            say("rows_above_table", path=path, rows=start)
            cells = cells.slice(start)
        header = header or named or _has_header(cells, path)
    if not header:
        return frames.renamed(cells, frames.place_names(cells.width))
    names = cells.row(0)
    body = _without_repeats(cells.slice(1), names, path)
    rows = [] if is_piece else body[:30, :JUDGED_COLUMNS].rows()
    if describing := _describing_rows(names[:JUDGED_COLUMNS], rows):
        say("rows_describe_columns", path=path, rows=describing)
        body = body.slice(describing)
    return frames.renamed(body, _distinct_names(names))
