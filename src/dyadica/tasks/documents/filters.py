"""Which documents a search may list: by their dates, their columns and the phrases they have."""

import operator
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import cached_property, lru_cache, reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from dyadica.io.interactions.catalogue import cells_as_text
from dyadica.io.tabular.dates import MONTH, parse_dates
from dyadica.messages import InputError, listing, say, silenced
from dyadica.models.similarity import Allowed
from dyadica.retrieval.quotes import quoted_in
from dyadica.tasks.attributes import Attribute, named
from dyadica.tasks.conditions import check_where, meeting
from dyadica.tasks.documents.analysis.periods import dates_of
from dyadica.tasks.documents.store import DocumentStore
from dyadica.tasks.frames import as_list
from dyadica.text.vocabulary import TextSettings

if TYPE_CHECKING:
    from dyadica.retrieval.exact import PhraseIndex

KEPT_ANSWERS = 32  # of each kind, as a page asks for the same period or phrase again and again
OWN_COLUMNS = ("id", "title", "label")
# How long a time each way of writing a date names. Any other names a day.
_UNITS = {
    "Y": re.compile(r"\d{4}"),
    "M": re.compile(rf"\d{{4}}-?\d\d|{MONTH},? +\d{{4}}|\d{{4}} +{MONTH}"),
    "us": re.compile(r".*(:\d\d|\d ?[aApP]\.?[mM]\b).*|\d{9,}(\.\d+)?"),
}
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")


class Filters(NamedTuple):
    """`search` documents these."""

    since: Any = None
    until: Any = None
    where: Any = None
    phrase: Any = None
    quotes: bool = True
    date_format: str | None = None

    @property
    def phrases(self) -> list[str]:
        given = self.phrase
        if given is None:
            return []
        phrases = as_list(given) if hasattr(given, "__iter__") else [given]
        if not all(isinstance(one, str) and re.search(r"[^\W_]", one) for one in phrases):
            raise InputError(f"A phrase is one or more words, as text; got {given!r}.")
        return [one.encode(errors="replace").decode() for one in phrases]


def _read_date(text: str, date_format: str | None) -> tuple[datetime | None, str]:
    """In the documents' own form, or any that is clear by itself; and the unit that it names."""
    unit = next((unit for unit, form in _UNITS.items() if form.fullmatch(text)), "D")
    if date_format is not None:
        with suppress(InputError):
            is_day = unit != "us" and "%d" in date_format
            return parse_dates(pl.Series([text]), date_format)[0], "D" if is_day else unit
    if _ISO_DAY.fullmatch(text):  # the usual case, which Python reads far sooner
        with suppress(ValueError):
            return datetime.fromisoformat(text), unit
    start = parse_dates(pl.Series([text]))[0]
    is_small_number = start is not None and start.year == 1970 and "70" not in text and unit != "us"
    return None if is_small_number else start, unit


def _period(name: str, given: Any, date_format: str | None) -> list[int]:
    """In microseconds, the start of the year, month, day or moment, and that of the next."""
    start, unit = None, ""
    if isinstance(given, str | date | int | np.integer | np.datetime64):
        start, unit = _read_date(str(given).strip(), date_format)
    if start is None:
        raise InputError(
            f"{name} takes a date, such as 2024-03-01, 2024-03 or 2024; got {given!r}."
        )
    first = np.datetime64(start).astype(f"datetime64[{unit}]")
    return np.array([first, first + 1], "datetime64[us]").view(np.int64).tolist()


class Sieve:
    """Turns a query's filters into the rows that it may find."""

    def __init__(self, store: DocumentStore, settings: TextSettings) -> None:
        self._store = store
        self._settings = settings
        self._moments = lru_cache(2)(self._read_moments)
        self._between = lru_cache(KEPT_ANSWERS, typed=True)(self._mark_between)
        self._having = lru_cache(KEPT_ANSWERS)(self._find_phrase)

    @cached_property
    def _attributes(self) -> dict[str, Attribute]:
        table, kept = self._store.brief_table, self._store.columns
        given = [table[name] for name in OWN_COLUMNS if name in table]
        cells = map(cells_as_text, [*given, *(() if kept is None else kept)])
        return {column.name: Attribute(column) for column in cells if column is not None}

    def _attribute(self, column: str) -> Attribute:
        if (found := named(self._attributes, column)) is None:
            advice = "Keep others at the fit, with --keep-col (keep_col= in Python)."
            if str(column).lower() == "date" and "date" in self._store.brief_table:
                advice = "For dates, use --since and --until (since= and until= in Python)."
            raise InputError(
                f"The model has no column {column!r} to filter by. Its columns are "
                f"{listing(self._attributes, 100)}. {advice}"
            )
        return found

    def _read_moments(self, date_format: str | None) -> tuple[np.ndarray, int]:
        """Microseconds, with the least integer for no date, and how many documents have none."""
        with silenced():
            dates = dates_of(self._store.brief_table, date_format)
        return dates.to_numpy().view(np.int64), dates.null_count()

    def _mark_between(self, since: Any, until: Any, date_format: str | None) -> np.ndarray:
        moments = self._moments(date_format)[0]
        limits = np.iinfo(np.int64)
        start = limits.min + 1 if since is None else _period("since", since, date_format)[0]
        end = limits.max if until is None else _period("until", until, date_format)[1]
        if start >= end:
            raise InputError(f"since ({since}) comes after until ({until}).")
        return (moments >= start) & (moments < end)

    def _in_period(self, filters: Filters) -> np.ndarray:
        asked = filters.since, filters.until, filters.date_format
        is_hashable = all(isinstance(each, str | date | int | None) for each in asked)
        marked = (self._between if is_hashable else self._mark_between)(*asked)
        moments, undated = self._moments(filters.date_format)
        if undated:
            say("undated_documents", documents=undated)
        if not marked.any():
            days = moments.view("datetime64[us]").astype("datetime64[D]")
            say("no_document_in_period", first=str(np.nanmin(days)), last=str(np.nanmax(days)))
        return marked

    def _marked(self, filters: Filters) -> np.ndarray | None:
        check_where(filters.where)
        marks = [meeting(filters.where, self._attribute, "document")] if filters.where else []
        if filters.since is not None or filters.until is not None:
            marks.append(self._in_period(filters))
        if len(marks) < 2:
            return marks[0] if marks else None
        if not (marked := reduce(operator.and_, marks)).any() and all(map(np.any, marks)):
            say("no_document_passes")
        return marked

    @cached_property
    def _phrase_index(self) -> "PhraseIndex":
        from dyadica.retrieval.exact import PhraseIndex

        if self._store.lazy_texts is None:
            raise InputError(
                "This model does not hold its documents' whole texts, and so cannot find a phrase. "
                "Fit it to the texts again."
            )
        return PhraseIndex(self._store.lazy_texts, self._store.postings, self._settings)

    def _find_phrase(self, phrase: str) -> np.ndarray:
        return self._phrase_index.documents(phrase)

    def _with_all(self, phrases: Sequence[str]) -> np.ndarray:
        """The rows that have one of the phrases, in the documents that have them all."""
        first, *others = map(self._having, phrases)
        if not others:
            return first
        owners = self._store.runs.documents
        rows = reduce(np.union1d, others, first)
        return rows[
            np.isin(
                owners[rows],
                reduce(np.intersect1d, (owners[each] for each in others), owners[first]),
            )
        ]

    def _quoted(self, texts: Sequence[str]) -> dict[int, tuple[str, ...]]:
        """The phrases of each query that has any."""
        found = list(map(quoted_in, texts))
        if pasted := sum(quoted.is_pasted for quoted in found):
            say("quotes_as_text", queries=pasted)
        asked = {at: quoted for at, quoted in enumerate(found) if quoted.phrases}
        if asked and not self._store.has("texts"):
            say("phrases_need_texts")
            return {}
        loosened = [
            at
            for at, quoted in asked.items()
            if not quoted.is_sure and len(self._with_all(quoted.phrases)) == 0
        ]
        if loosened:
            say("phrases_loosened", phrases=[one for at in loosened for one in asked[at].phrases])
        return {at: asked[at].phrases for at in sorted(asked.keys() - set(loosened))}

    def allowed(self, filters: Filters, typed: Sequence[str] = ()) -> Allowed:
        """`typed` are the queries, if their quotation marks may ask for phrases."""
        marked = self._marked(filters)
        runs = self._store.runs
        marked = None if marked is None else runs.by_row(marked)
        passing = "" if marked is None else " that passes the filters"
        is_hopeless = marked is not None and not marked.any()  # which has been said
        if required := filters.phrases:
            having = np.zeros(self._store.counts.shape[0], bool)
            having[self._with_all(required)] = True
            marked = having if marked is None else having & marked
            if not is_hopeless and (is_hopeless := not marked.any()):
                say("phrases_not_found", passing=passing, phrases=required)
            passing = " that passes the filters"
        phrases = self._quoted(typed) if filters.quotes and typed else {}
        common = Allowed(marked)
        own = {at: common.kept(self._with_all(asked), at) for at, asked in phrases.items()}
        missed = [one for at, rows in own.items() if len(rows) == 0 for one in phrases[at]]
        if missed and not is_hopeless:
            say("phrases_not_found", passing=passing, phrases=missed)
        elif len(typed) == 1 and own and not missed:
            say("exact_phrases", documents=runs.count_among(own[0]), phrases=phrases[0])
        return Allowed(marked, own)
