"""Dates in the forms that people write, without guessing between day and month."""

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
DAYS += ["%B %d, %Y", "%b %d %Y", "%B %d %Y", "%a, %d %b %Y"]
TIMES = [
    "",
    " %H:%M:%S%.f",
    " %H:%M",
    " %I:%M:%S %p",
    " %I:%M %p",
    " %H:%M:%S%.f%#z",
    " %H:%M:%S %z",
]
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
    pattern = r"^\s*(\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}|\d{1,2}[ -]\w{3,9}[ -]\d{2,4}"
    pattern += r"|\w{3,9} \d{1,2},? \d{4})"
    return sample.dtype == pl.String and bool(sample.str.contains(pattern).all())


def _try(text: pl.Series, form: str) -> pl.Series:
    moments = text.str.to_datetime(form, strict=False, time_unit="us").dt.replace_time_zone(None)
    # "%Y" would take the "24" of 03/04/24 for the year 24.
    return moments.set(moments.dt.year().fill_null(0) < 1000, None)


def _by_forms(text: pl.Series, days: list[str]) -> pl.Series:
    moments = pl.Series(text.name, [None] * len(text), MOMENT)
    for form in (day + time for day in days for time in TIMES):
        unread = text.filter(moments.is_null()).drop_nulls()
        if unread.is_empty():
            break
        if _try(unread.gather_every(len(unread) // 200 + 1), form).is_not_null().any():
            moments = moments.fill_null(_try(text, form))
    return moments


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
        return (column.dt.replace_time_zone(None) if aware else column).cast(MOMENT)
    text = column.cast(pl.String).str.strip_chars()
    text = text.set(is_blank(text), None)
    numbers = text.str.replace_all(r"^(\d{1,3})\D(\d{3})\D(\d{3})\D(\d{3})$", "$1$2$3$4")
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
        text = text.str.replace(r"(\d)T(\d)", "$1 $2").str.replace(r"(Z| UTC| GMT)$", "+00:00")
        text = text.str.replace(r"^(\d{4}-\d\d)$", "$1-01")
        moments = _by_forms(text, DAYS)
        if moments.null_count() > text.null_count():
            rest = text.set(moments.is_not_null(), None)
            moments = moments.fill_null(_day_and_month(rest))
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
    if first.null_count() == second.null_count() == text.null_count() and not first.equals(second):
        raise InputError(
            f"{text.filter(first != second)[0]!r} may have the day or the month first. Say which "
            "with --date-format (date_format= in Python): %d/%m/%Y or %m/%d/%Y."
        )
    return min(first, second, key=pl.Series.null_count)
