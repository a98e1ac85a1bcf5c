"""Text with a record a line: finding its separator, and cutting it into cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from dyadica.io.tabular.columns import known_names
from dyadica.io.tabular.headers import NUMBER, first_table_row
from dyadica.messages import InputError, say

UNIT = "\x1f"  # stands in for "::", and parts nothing in a file of one column
SEPARATORS = ["\t", UNIT, ";", ",", "|", " "]  # where two fit, the earlier is meant
SAMPLE_CHARACTERS = 120_000
SAMPLE_ROWS = 300
LEAST_SAMPLE_LINES = 5
MOST_CELL_CHARACTERS = 1 << 28


class Shape(NamedTuple):
    separator: str
    width: int
    named: bool  # whether a row of known column names was seen
    agreement: float  # the share of rows that have that width
    skipped_lines: int
    short_header: bool = False  # whether the header has no cell above the rows' names


def _records(text: str, separator: str, **options: object) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, after the number of lines above it."""
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, **options)  # type: ignore[arg-type]
    above = 0
    try:
        for row in reader:
            if any(cell.strip() for cell in row):
                yield above, row
            above = reader.line_num
    except csv.Error as error:
        raise csv.Error(f"line {above + 1} has a quotation mark out of place ({error})") from None


def _has_short_header(rows: list[list[str]]) -> bool:
    """As R writes a table: each row opens with a name of its own, for which the header has none."""
    header, *body = rows
    if len(header) < 2 or len(body) < 2 or {len(row) for row in body} != {len(header) + 1}:
        return False
    names = {cell for cell in header if not re.fullmatch(NUMBER, cell)}
    return (
        len(names) == len(header)
        and names.isdisjoint(body[0])
        and len({row[0] for row in body}) == len(body)
        and any(row[-1] for row in body)
    )


def _opening(text: str) -> str:
    """Enough to judge a table by, however long its lines are."""
    end = 0
    for _ in range(LEAST_SAMPLE_LINES):
        end = text.find("\n", end) + 1 or len(text)
    return text[: min(max(end + 1, SAMPLE_CHARACTERS), 100 * SAMPLE_CHARACTERS)]


def _shape(sample: str, separator: str, given: Sequence[str], cut: bool) -> Shape:
    records = list(islice(_records(sample, separator), SAMPLE_ROWS))
    records = records[:-1] if cut and len(records) > 1 else records
    if not records:
        return Shape(separator, 1, False, 0, 0)
    if _has_short_header([row for _, row in records]):
        return Shape(separator, len(records[1][1]), True, 1, records[0][0], short_header=True)
    start, named = first_table_row([row for _, row in records], given)
    widths = [len(row) for _, row in records[start:]]
    width = widths[0] if named else Counter(widths).most_common(1)[0][0]
    if not named and widths.index(width) < 3 and widths.count(width) > 0.8 * len(widths):
        start += widths.index(width)  # a title's commas can make it look like a row
    return Shape(separator, width, named, widths.count(width) / len(widths), records[start][0])


def plain_lines(text: str) -> str:
    """Plain line ends, and no Markdown fence round pasted text."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return re.sub(r"\A```\w*(?=\n)|^```\s*\Z", "", text, flags=re.M) if text[:3] == "```" else text


def prepare(text: str) -> str:
    """Plain lines, with one character for MovieLens's "::"."""
    text = plain_lines(text)
    lines = text[:SAMPLE_CHARACTERS].split("\n")[:-1][:20] or [text[:1000]]
    return (
        text.replace("::", UNIT) if sum("::" in line for line in lines) > 0.8 * len(lines) else text
    )


def sniff(text: str, given: Sequence[str], spaces: bool) -> Shape:
    """The separator that best makes a table of the text. `spaces` allows a space to be it."""
    sample = _opening(text)
    cut = len(text) > len(sample)
    csv.field_size_limit(max(csv.field_size_limit(), MOST_CELL_CHARACTERS))
    single = Shape(UNIT, 1, False, 1, 0)
    shapes = [
        _shape(sample, s, given, cut) for s in SEPARATORS if s in sample and (spaces or s != " ")
    ]
    shapes = [shape for shape in shapes if shape.width > 1 or spaces]
    named = [
        shape
        for shape in shapes
        if shape.named and shape.width > 1 and (shape.separator != " " or shape.agreement > 0.9)
    ]
    if named:
        return max(named, key=lambda shape: (shape.agreement > 0.9, -shape.skipped_lines))
    if known_names([sample.lstrip().split("\n", 1)[0]], given):
        return single._replace(named=True)
    even = [shape for shape in shapes if shape.agreement > 0.9 and shape.width > 1]
    if even and (even[0].separator != " " or len(shapes) == 1):
        return even[0]
    if not (shapes and spaces):
        return single
    return shapes[0]._replace(agreement=min(shapes[0].agreement, 0.9))  # lines of any length


def read_rows(text: str, separator: str, path: Path) -> list[tuple[int, list[str]]]:
    """Rows of any length with their line numbers. Slower than Polars, and more forgiving."""
    csv.field_size_limit(max(csv.field_size_limit(), MOST_CELL_CHARACTERS))
    try:
        return list(_records(text, separator, strict=True))
    except csv.Error as error:
        if separator in ("\t", UNIT):  # such files often have no quoting at all
            return list(_records(text, separator, quoting=csv.QUOTE_NONE))
        raise InputError(f"{path}: {error}.") from None


def _swallowed_rows(cells: pl.DataFrame, shape: Shape) -> bool:
    """Whether cells run over lines that are each a whole row: their quotes were only text."""
    broken = cells.filter(pl.any_horizontal(pl.all().str.contains("\n", literal=True)))
    lines = broken.select(
        pl.concat_str(pl.all().fill_null(""), separator=shape.separator).str.split("\n").explode()
    ).to_series()
    widths = lines.str.count_matches(shape.separator, literal=True) + 1
    # Prose has commas enough to fill a line by chance; it has no tabs.
    telling = shape.separator != "," or len(lines) > 2 * len(broken)
    return len(lines) > 0 and shape.width > 1 and telling and bool((widths == shape.width).all())


def read_cells(text: str, shape: Shape, path: Path) -> pl.DataFrame:
    """All cells as text, the header among them."""
    if shape.skipped_lines:
        *title, text = text.split("\n", shape.skipped_lines)
        if lines := sum(bool(line.strip(shape.separator + " ")) for line in title):
            say("lines_above_table", path=path, lines=lines)
    if shape.short_header:
        text = f'""{shape.separator}{text.lstrip()}'
    # Polars does not take a quote after a space for the start of a cell. One may also end a cell.
    separator = re.escape(shape.separator)
    spaced_quote = re.search(rf'{separator} "[^{separator}\n"]', text[:SAMPLE_CHARACTERS])
    if shape.separator != " " and not spaced_quote:
        try:
            data = text.lstrip("\n").encode(errors="replace")
            read = partial(
                pl.read_csv, data, has_header=False, separator=shape.separator, infer_schema=False
            )
            table = read()
            return (
                read(quote_char=None) if b'"' in data and _swallowed_rows(table, shape) else table
            )
        except pl.exceptions.PolarsError:
            pass  # a quotation mark inside a cell, or a row too long: below, read it or say where
    rows = read_rows(text, shape.separator, path)
    for above, row in rows:
        if any(cell.strip() for cell in row[shape.width :]):
            raise InputError(
                f"{path}: line {shape.skipped_lines + above + 1} has {len(row)} cells, and the "
                f"table has {shape.width} columns. A cell that holds the separator needs quotes."
            )
    cells = {
        f"c{place}": [row[place] or None if place < len(row) else None for _, row in rows]
        for place in range(shape.width)
    }
    return pl.DataFrame(cells, dict.fromkeys(cells, pl.String))
