"""The readings that are proposed for the columns of a table of documents."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import polars as pl

from dyadica.io.documents.options import DocumentOptions
from dyadica.io.tabular import columns, readings
from dyadica.io.tabular.contents import Sample
from dyadica.io.tabular.readings import BY_CONTENT, Reading, Roles
from dyadica.messages import listing, say

MOST_CANDIDATES = 300  # columns that are looked at for a role that no name suggests


def _wordiest(sample: Sample, free: list[str], named: list[Reading[str]]) -> Iterator[Reading[str]]:
    """The columns with by far the most letters. Only prose can stand against a telling name."""
    doubted = [each.choice for each in named if each.objection and not each.objection.final]
    worded = [n for n in sample.not_numeric(free)[:MOST_CANDIDATES] if not _is_value(sample, n)]
    names = [name for name in worded if sample[name].is_prose] or ([] if doubted else worded)
    letters = {name: sample[name].letters for name in (*names, *doubted)}
    most = max(letters.values(), default=0)
    contested = any(letters[name] > most / 2 for name in doubted)
    for name in names:
        # Codes, such as those of parts or genes, are better than no text at all.
        if letters[name] > most / 2 if most else sample[name].share(r"\p{L}"):
            meaning = readings.meaning_of(sample, "text", name)
            yield Reading(name, meaning, readings.flag("text", name), None, BY_CONTENT, contested)


def _is_value(sample: Sample, name: str) -> bool:
    column = sample[name]
    return (column.is_date and column.words < 4) or column.share("^(?i:true|false)$") == 1


def _dates(sample: Sample, free: list[str], _: object) -> Iterator[Reading[str]]:
    texts = sample.named_for("text")
    free = [name for name in free if name not in texts]
    for name in sample.not_numeric(free)[:MOST_CANDIDATES]:
        if sample[name].is_date and sample[name].words < 4:
            yield readings.column_as(sample, "date", name, BY_CONTENT)
            return


def _unnamed_id(sample: Sample, free: list[str]) -> str | None:
    """A column such as review_id, or the first of a table without a header."""
    names = (name for name in free if columns.plain(name).endswith("id") or name == "1")
    return next((name for name in names if sample[name].is_unique), None)


def describing_roles(sample: Sample, options: DocumentOptions, texts: list[str]) -> Roles:
    """The id, title, date and label."""
    found = readings.given_roles(sample, options.roles)
    for role in options.roles:
        if role not in found:
            proposals = partial(_dates, sample) if role == "date" else None
            found[role] = readings.choose_column(sample, role, [*texts, *found.values()], proposals)
    if options.title_col is None and columns.plain(found["title"]).endswith("name"):
        found["title"] = None  # a person's name is no part of what they wrote
    return {role: found[role] for role in options.roles}


def roles_in(sample: Sample, options: DocumentOptions) -> tuple[list[str], Roles]:
    """The columns whose words count, and the column for each other role."""
    options = replace(options, keep_col=()).as_before(sample.names)  # keeping one is no role
    given = (columns.given_column(sample.names, "text", name) for name in options.text_columns)
    texts = [name for name in given if name]
    found = describing_roles(sample, options, texts)
    if not options.text_columns:
        body = readings.choose_column(sample, "text", found.values(), partial(_wordiest, sample))
        is_tokens = body is not None and sample.dtype(body).is_nested()
        texts = [name for name in (None if is_tokens else found["title"], body) if name]
    if not texts:
        raise readings.refusal(
            f"Found no text among the columns {listing(sample.names, 12)}. "
            f"Choose with {columns.choose_with('text')}.",
            sample.first_rows(),
            [Reading(None, "the cells count each column's term", "--layout counts")],
        )
    free = [name for name in sample.names if name not in (*texts, *found.values())]
    if found["id"] in (None, "index") and options.id_col is None:
        found["id"] = _unnamed_id(sample, free) or found["id"]
    columns.say_roles({"text": columns.JOINED.join(texts)} | found)
    if not options.text_columns:
        _note_unused_text(sample, free, texts)
    return texts, found


def _note_unused_text(sample: Sample, free: list[str], texts: list[str]) -> None:
    candidates = sample.not_numeric(free)[:MOST_CANDIDATES] if free else []
    prose = [n for n in candidates if sample.dtype(n) == pl.String and sample[n].is_prose]
    unused = [n for n in prose if sample[n].letters > sum(sample[t].letters for t in texts) / 5]
    if unused:
        say("text_unused", names=unused)
