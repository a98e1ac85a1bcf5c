"""Dates in the forms that people write, without guessing between day and month.

A time with a zone or an offset becomes UTC, and one without stays as it is written.
"""

import warnings
from datetime import datetime

import polars as pl

from dyadica.io.tabular.columns import is_blank, parse_numbers
from dyadica.messages import InputError

MOMENT = pl.Datetime("us")
DAYS = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%y",
    "%d-%b-%Y",
    "%b %d, %Y",
]
DAYS += ["%B %d, %Y", "%b %d %Y", "%B %d %Y", "%a, %d %b %Y", "%d/%b/%y", "%d/%b/%Y"]
TIMES = [
    "",
    " %H:%M:%S%.f",
    " %H:%M",
    " %I:%M:%S %p",
    " %I:%M %p",
    " %H:%M:%S%.f%#z",
    " %H:%M:%S %z",
]
# Hours east of UTC, for the names that mean one zone in practice.
ZONES = {"Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2}
ZONES |= {"EET": 2, "EEST": 3, "MSK": 3, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12}
ZONES |= {"NZDT": 13, "EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6, "MST": -7, "PDT": -7}
ZONES |= {"PST": -8, "AKDT": -8, "AKST": -9, "HST": -10}
MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]{0,6}\.?"
WEEKDAY = r"(?i:mon|tue|wed|thu|fri|sat|sun)[a-zA-Z]{0,6}\.?,? +"
IN_FIGURES = r"^\d\d?[-/. ]\d\d?[-/. ]"
CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: [AP]M)?"
ZONE = rf" ?(?<zone>{'|'.join(ZONES)})?(?: ?(?<sign>[-+])(?<hours>\d\d?):?(?<minutes>\d\d)?)?"
GROUPED_EPOCH = r"^(?:(\d{1,3})\D)?(\d{3})\D(\d{3})\D(\d{3})$"  # as a spreadsheet may show it
SERIAL_OF_1970 = 25_569
EPOCH_SECONDS = 1e8, 1e10  # 1973 to 2286


def looks_like_time(column: pl.Series) -> bool:
    """Whether a column without a telling name holds dates or epoch times."""
    sample = column.drop_nulls().head(50)
    if sample.dtype.is_temporal() or sample.dtype.is_nested():
        return sample.dtype.is_temporal()
    numbers = parse_numbers(sample)
    if numbers.null_count() == 0:
        return len(numbers) > 0 and bool((numbers >= EPOCH_SECONDS[0]).all())
    numeric = r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}|\d{4}[-/.]\d\d?[-/.]\d|\d{4}年"
    day_first = rf"\d\d?(st|nd|rd|th)?[ /-]{MONTH}[ /,-]+\d{{2,4}}"
    month_first = rf"{MONTH} +\d\d?(st|nd|rd|th)?,? (\d{{4}}|\d\d:)"
    pattern = rf"^\s*({WEEKDAY})?({numeric}|{day_first}|{month_first})"
    return sample.dtype == pl.String and bool(sample.str.contains(pattern).all())


def _try(text: pl.Series, form: str) -> pl.Series:
    moments = text.str.to_datetime(form, strict=False, time_unit="us").dt.replace_time_zone(None)
    # "%Y" would take the "24" of 03/04/24 for the year 24.
    return moments.set(moments.dt.year().fill_null(0) < 1000, None)


def _by_forms(text: pl.Series, days: list[str]) -> pl.Series:
    """A form is tried on all cells if it reads some of a sample. Rare ones need a round more."""
    moments = pl.repeat(None, len(text), dtype=MOMENT, eager=True).alias(text.name)
    unread = text.drop_nulls()
    while True:
        before = len(unread)
        for form in (day + time for day in days for time in TIMES):
            if unread.is_empty():
                return moments
            if _try(unread.gather_every(len(unread) // 200 + 1), form).is_not_null().any():
                moments = moments.fill_null(_try(text, form))
                unread = text.filter(moments.is_null()).drop_nulls()
        if len(unread) == before:
            return moments


def _plainly(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Dates in a usual order, without weekday, ordinal or zone, and how far each is from UTC."""
    for pattern, plain in (
        (rf"^{WEEKDAY}| \([^)]*\)$", ""),
        (r"\s+", " "),
        (r"(\d)(st|nd|rd|th)\b", "$1"),
        (r"^(\d{4})年 ?(\d\d?)月 ?(\d\d?)日", "$1-$2-$3"),
        (r"(?i)(\d) ?a\.?m\b\.?", "$1 AM"),
        (r"(?i)(\d) ?p\.?m\b\.?", "$1 PM"),
        (r"(,|,? at| -) (\d\d?:)", " $2"),
        (r"^(\S+/\d{4}):", "$1 "),
        (rf"^(\w+ \d\d?) ({CLOCK}.*) (\d{{4}})$", "$1 $3 $2"),  # the year last, as C writes it
    ):
        text = text.str.replace_all(pattern, plain)
    parts = text.str.extract_groups(rf"^(?<local>.* {CLOCK}){ZONE}$").struct.unnest()
    hours, minutes = (pl.col(name).cast(int, strict=False) for name in ("hours", "minutes"))
    stated = (60 * hours + minutes.fill_null(0)) * pl.when(sign="-").then(-1).otherwise(1)
    named = 60 * pl.col("zone").replace_strict(ZONES, default=0, return_dtype=pl.Int64)
    offsets = parts.select(pl.duration(minutes=stated.fill_null(named))).to_series()
    return parts["local"].fill_null(text), offsets


def _spelt_out(text: str) -> datetime | None:
    """What dateutil makes of a date, unless it would have to guess or to supply the year."""
    from dateutil.parser import parse

    try:
        with warnings.catch_warnings(action="error"):  # of a zone that it does not know
            one = parse(text, default=datetime(2000, 1, 1), dayfirst=not text[:4].isdecimal())
            other = parse(text, default=datetime(2004, 2, 1))
    except (ValueError, ArithmeticError, Warning):
        return None
    return one if one == other and one.tzinfo is None and one.year >= 1000 else None


def _from_odd_text(written: pl.Series) -> pl.Series:
    local, offsets = _plainly(written)
    found = _by_forms(local, DAYS)
    found = found.fill_null(_day_and_month(local.set(found.is_not_null(), None)))
    # Day and month in figures are settled by the whole column, never one by one.
    for place in (found.is_null() & ~local.str.contains(IN_FIGURES)).arg_true():
        if (moment := _spelt_out(local[place])) is None:
            break
        found[place] = moment
    return found - offsets


def _from_text(text: pl.Series) -> pl.Series:
    text = text.str.replace(r"(\d)T(\d)", "$1 $2").str.replace(r"(Z| UTC| GMT)$", "+00:00")
    text = text.str.replace(r"^(\d{4}-\d\d)$", "$1-01")
    moments = _by_forms(text, DAYS)
    if moments.null_count() == text.null_count():
        return moments
    rest = text.set(moments.is_not_null(), None)
    if rest.str.contains(rf"{IN_FIGURES}\d+( {CLOCK})?$").all():
        return moments.fill_null(_day_and_month(rest))
    written = rest.drop_nulls().unique(maintain_order=True)
    return moments.fill_null(rest.replace_strict(written, _from_odd_text(written), default=None))


def _from_numbers(numbers: pl.Series) -> pl.Series:
    low, high = numbers.min(), numbers.max()
    assert isinstance(low, float) and isinstance(high, float)
    if low >= 1000 and high <= 2999:
        return _try(numbers.cast(pl.Int64).cast(pl.String) + "0101", "%Y%m%d")
    if low >= 1900_01 and high <= 2099_12 and (numbers % 100).is_between(1, 12).all():
        return _try(numbers.cast(pl.Int64).cast(pl.String) + "01", "%Y%m%d")
    if low >= 1000_01_01 and high <= 2999_12_31:
        days = _try(numbers.cast(pl.Int64).cast(pl.String), "%Y%m%d")
        if days.null_count() == numbers.null_count():
            return days
    if low >= 20_000 and high <= 80_000:  # a spreadsheet's count of days, 1954 to 2119
        return ((numbers - SERIAL_OF_1970) * 86_400e6).cast(pl.Int64).cast(MOMENT)
    microseconds = 1e6
    while high * microseconds > EPOCH_SECONDS[1] * 1e6:  # milliseconds, or finer still
        microseconds /= 1000
    return (numbers * microseconds).cast(pl.Int64, strict=False).cast(MOMENT)


def parse_dates(column: pl.Series, form: str | None = None) -> pl.Series:
    """Moments without a time zone, null for a blank. `form` is a strftime pattern."""
    if column.dtype.is_temporal():
        aware = getattr(column.dtype, "time_zone", None)
        utc = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None) if aware else column
        return utc.cast(MOMENT)
    text = column.cast(pl.String)
    if form is None and text.head(100).cast(pl.Float64, strict=False).count():
        numbers = text.cast(pl.Float64, strict=False)  # bare epoch times need no tidying
        if numbers.count() == text.count() and numbers.is_finite().all():
            moments = _from_numbers(numbers)
            if moments.count() == numbers.count():
                return moments
    text = text.str.strip_chars()
    text = text.set(is_blank(text), None)
    numbers = text.str.replace_all(GROUPED_EPOCH, "$1$2$3$4")
    numbers = numbers.cast(pl.Float64, strict=False)
    if text.is_null().all():
        return text.cast(MOMENT)
    if form is not None:
        try:
            moments = _try(text, form)
        except pl.exceptions.PolarsError:
            raise InputError(f"{form!r} is no date format. An example is %d/%m/%Y.") from None
    elif numbers.null_count() == text.null_count() and numbers.is_finite().all():
        moments = _from_numbers(numbers)
    else:
        moments = _from_text(text)
    unread = text.filter(moments.is_null()).drop_nulls()
    if len(unread):
        raise InputError(
            f"Cannot read {unread[0]!r} as a date. Give the form with --date-format "
            "(date_format= in Python), such as %d/%m/%Y."
        )
    return moments


def _day_and_month(text: pl.Series) -> pl.Series:
    """Dates such as 03/04/2024, in the one order that reads the whole column."""
    slashed = text.str.replace(r"^(\d\d?)[-.](\d\d?)[-.]", "$1/$2/")
    first, second = (_by_forms(slashed, [f"{o}/%Y", f"{o}/%y"]) for o in ("%d/%m", "%m/%d"))
    if first.null_count() == second.null_count() == text.null_count() and (first != second).any():
        raise InputError(
            f"{text.filter(first != second)[0]!r} may have the day or the month first. Say which "
            "with --date-format (date_format= in Python): %d/%m/%Y or %m/%d/%Y."
        )
    return min(first, second, key=pl.Series.null_count)
