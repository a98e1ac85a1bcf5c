"""What the lines of one text file are: documents, the rows of a table, or parts of records."""

from pathlib import Path

import polars as pl

from dyadica.io.documents.options import DocumentOptions
from dyadica.io.formats import records
from dyadica.io.tabular import delimited, readings
from dyadica.io.tabular.contents import LEAST_EVIDENCE
from dyadica.io.tabular.dates import MONTH
from dyadica.io.tabular.readings import Objection, Reading

JUDGED_LINES = 1000
# How the lines of records open: with a time, or with one of a few tags or speakers.
TIME = rf"^\W{{0,3}}(\S+ )?(\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|{MONTH} +\d\d?)?[, T]*\d\d?[:.]\d\d\b"
TAG = (
    r"^\s*(<[^<>]{1,40}>|[%#.]\w\b|#[*@%!]|@\w+\{|__label__\S+|[\w-]+ *=|[\w./ -]{1,30}?:(?:\s|$)"
    r"|[A-Z][A-Z0-9]{1,3}(?:-? |$))"
)


def _are_cells(text: str, shape: delimited.Shape) -> bool:
    """Whether lines without a header part evenly, as sentences with commas would not."""
    if shape.width < 2 or shape.agreement <= 0.9:
        return False
    rows = [line.split(shape.separator) for line in text.split("\n")[:JUDGED_LINES] if line.strip()]
    if sum(sum(bool(cell.strip()) for cell in row) > 1 for row in rows) <= 0.9 * len(rows):
        return False  # a tab may only indent a paragraph
    if shape.separator == "\t":
        return len(rows) > 1
    unspaced = sum(not row[1].startswith(" ") for row in rows if len(row) > 1)
    return len(rows) >= LEAST_EVIDENCE and unspaced > 0.9 * len(rows)


def _objection_to_lines(text: str) -> Objection | None:
    lines = pl.Series(
        [line[:200] for line in text.split("\n")[:JUDGED_LINES] if line.strip()], dtype=pl.String
    )
    if len(lines) < LEAST_EVIDENCE:
        return None
    if lines.str.contains(TIME).sum() > 0.3 * len(lines):
        return Objection("open with a time, as in a chat log with its senders, or in subtitles")
    tags = lines.str.extract(TAG).drop_nulls()
    uses = tags.filter(tags.is_duplicated()).unique_counts()
    continued = lines.str.contains(r"^\s") & lines.str.extract(TAG).is_null()
    # In a text that is all capitals, any short word would pass for a tag.
    has_case = lines.str.contains(r"\p{Ll}").any()
    counted = len(lines) - int(continued.sum())
    tagged = sorted(uses.to_list())
    # One opening, such as "Re:", may be common in prose. Records have several.
    are_several = sum(tagged[:-1]) > counted / 4
    if has_case and are_several and sum(tagged) > max(0.6 * counted, 3 * len(tagged)):
        return Objection("open with a tag or a speaker, as in a tagged export or a transcript")
    return None


def layout_of(text: str, path: Path, options: DocumentOptions) -> str:
    """One of "table", "lines" and "whole"."""
    if options.layout != "auto":
        return "table" if options.layout == "counts" else options.layout
    if options.text_columns or options.header or records.holds_json(text, path):
        return "table"
    opening = delimited.prepare(text[: 2 * delimited.SAMPLE_CHARACTERS])
    shape = delimited.sniff(opening, options.table_options.names, spaces=False)
    objection = _objection_to_lines(opening)
    if shape.width == 1:
        is_table = shape.named and not objection
    else:  # a comma after the date does not make a table of a chat log
        is_even = _are_cells(opening, shape) and (not objection or shape.separator != ",")
        is_table = is_even or (shape.named and shape.agreement > 0.9)
    proposals = [
        Reading(
            "table",
            "each line is a row of a table",
            "--layout table",
            None if is_table else Objection(""),
        ),
        Reading("lines", "each line is a document, as it stands", "--layout lines", objection, 1),
    ]
    if chosen := readings.settle(proposals, None):
        return chosen.choice
    raise readings.refusal(
        f"The lines of {path} are records, not prose: many {objection and objection.cause}. "
        "Export or convert them as a table with a column of text, such as CSV.",
        [[line] for line in opening.split("\n")[:30] if line.strip()][:5],
        [
            Reading("lines", proposals[1].meaning, "--layout lines"),
            Reading("whole", "the file is one document", "--layout whole"),
        ],
    )


def read_lines(text: str) -> pl.DataFrame:
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    numbered = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    return pl.DataFrame(numbered, {"line": pl.Int64, "text": pl.String}, orient="row")
