"""What a table's cells hold, as far as a check needs to know.

Each fact comes from a fixed stretch of rows or from all of them. So it is the same whether the
table is whole or in pieces, and most cost nothing beside the reading itself.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from dyadica.io.tabular import columns
from dyadica.io.tabular.dates import looks_like_time

JUDGED_CELLS = 1000
JUDGED_CHARACTERS = 1000  # of each cell
OPENING_ROWS = 20_000
LEAST_EVIDENCE = 10  # in fewer rows, a pattern may well be chance
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
WORD = rf"{UNSPACED}{{1,2}}|[\p{{L}}\p{{M}}--{UNSPACED}]+"


def as_text(column: pl.Series) -> pl.Series:
    """A list as its members with spaces between them. What has no text is null."""
    if isinstance(column.dtype, pl.List | pl.Array) and not column.dtype.inner.is_nested():
        return column.cast(pl.List(pl.String)).list.join(" ")
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.repeat(None, len(column), dtype=pl.String, eager=True).alias(column.name)
    return column.cast(pl.String)


def stacked(table: pl.DataFrame) -> pl.Series:
    """Columns as text, one below the other, so that one call serves thousands of them."""
    cells = table.get_columns()
    return pl.concat(cells if is_all_text(table) else map(as_text, cells), rechunk=True)


def is_all_text(table: pl.DataFrame) -> bool:
    return set(map(type, table.dtypes)) == {pl.String}


def share_of(flags: pl.Series) -> float:
    """Of those that are not null; 0 if there are none."""
    return int(flags.sum()) / max(flags.count(), 1)


def overlap(cells: pl.Series, pool: pl.Series) -> float:
    """The share of filled cells whose value is also in the pool."""
    return share_of(cells.is_in(pool.drop_nulls().implode()))


def _words_only(cells: pl.Series) -> pl.Series:
    """Without codes, links and addresses."""
    return cells.str.replace_all(r"[!-~]*[0-9/@_][!-~]*", "")


class Contents:
    """Facts about one column."""

    def __init__(self, stretches: Callable[[], Iterator[pl.Series]]) -> None:
        self._stretches = stretches

    @cached_property
    def _first_filled(self) -> tuple[pl.Series, int]:
        """The first cells that are filled, and how many rows it took to find them."""
        found = pl.Series(dtype=pl.String)
        rows = 0
        for stretch in self._stretches():
            text = as_text(stretch).str.head(JUDGED_CHARACTERS)
            places = (~columns.is_blank(text)).arg_true().head(JUDGED_CELLS - len(found))
            found = pl.concat([found, text.gather(places).str.strip_chars()])
            if len(found) == JUDGED_CELLS:
                return found, rows + places[-1] + 1
            rows += len(stretch)
        return found, rows

    @property
    def cells(self) -> pl.Series:
        return self._first_filled[0]

    @property
    def filled(self) -> float:
        return len(self.cells) / max(self._first_filled[1], 1)

    @cached_property
    def is_void(self) -> bool:
        """Whether there are rows, and nothing is written in any. "NA" may be someone's id."""
        if self.filled or not self._first_filled[1]:
            return False
        return not any(as_text(part).str.contains(r"\S").any() for part in self._stretches())

    @cached_property
    def _may_be_figures(self) -> bool:
        """A first look, which spares columns of words the work of parsing."""
        first = self.cells.head(20).to_list()
        with_digits = sum(len(cell) < 80 and any(map(str.isdigit, cell)) for cell in first)
        return 2 * with_digits >= len(first)

    @cached_property
    def numbers(self) -> np.ndarray:
        """The cells, if nearly all are numbers, or else none."""
        if not self._may_be_figures:
            return np.zeros(0)
        numbers = self.cells.cast(pl.Float64, strict=False)
        if numbers.has_nulls() and self.share(r"^[-+−(]?[\d.,]+[\d.,\s']*[-)]?$") > 0.5:
            numbers = columns.parse_numbers(self.cells)
        numbers = numbers.drop_nulls()
        return numbers.to_numpy() if len(numbers) >= 0.9 * len(self.cells) else np.zeros(0)

    @property
    def is_numeric(self) -> bool:
        return len(self.numbers) > 0

    @property
    def is_whole(self) -> bool:
        return self.is_numeric and bool((self.numbers == np.floor(self.numbers)).all())

    @property
    def is_fractional(self) -> bool:
        return self.is_numeric and not self.is_whole

    @cached_property
    def is_time(self) -> bool:
        return len(self.cells) > 0 and self._may_be_figures and looks_like_time(self.cells)

    @property
    def is_date(self) -> bool:
        """Written as one. A large number may as well be an id."""
        return not self.is_numeric and self.is_time

    def share(self, pattern: str) -> float:
        return share_of(self.cells.str.contains(pattern))

    @property
    def variety(self) -> float:
        """Distinct cells as a share of all."""
        return self.cells.n_unique() / max(len(self.cells), 1)

    @cached_property
    def letters(self) -> float:
        """In words, for each row."""
        letters = _words_only(self.cells).str.count_matches(r"\p{L}").sum()
        return int(letters) / max(self._first_filled[1], 1)

    @cached_property
    def words(self) -> float:
        """In the opening of the average distinct cell."""
        cells = _words_only(self.cells.str.head(200).unique(maintain_order=True).head(200))
        return int(cells.str.count_matches(WORD).sum()) / max(len(cells), 1)

    @property
    def is_prose(self) -> bool:
        return not self.is_numeric and self.variety > 0.5 and self.words >= 4

    def has_distinct(self, least: int) -> bool:
        """Whether the whole column has so many values. A sorted one may open with a single one."""
        seen = self.cells.unique()
        for stretch in self._stretches() if len(seen) < least else ():
            text = as_text(stretch.unique()).str.strip_chars()
            seen = pl.concat([seen, text.filter(~columns.is_blank(text))]).unique()
            if len(seen) >= least:
                break
        return len(seen) >= least

    @cached_property
    def is_unique(self) -> bool:
        """Whether every row of the whole column has a value of its own."""
        hashes = []
        for stretch in map(as_text, self._stretches()):
            if stretch.has_nulls() or stretch.n_unique() < len(stretch):
                return False
            hashes.append(stretch.hash())
        return not hashes or pl.concat(hashes).n_unique() == sum(map(len, hashes))

    @cached_property
    def _steps(self) -> np.ndarray:
        enough = len(self.numbers) >= LEAST_EVIDENCE and self.filled == 1
        return np.diff(self.numbers) if enough and np.isfinite(self.numbers).all() else np.zeros(0)

    @property
    def never_falls(self) -> bool:
        return bool((self._steps >= 0).all() and self._steps.any())

    @property
    def always_rises(self) -> bool:
        return self.never_falls and bool(self._steps.all())

    @property
    def rises_evenly(self) -> bool:
        return self.always_rises and bool(np.allclose(self._steps, self._steps[0], rtol=1e-2))

    @property
    def numbers_rows(self) -> bool:
        return self.is_whole and self.always_rises

    @property
    def numbers_lines(self) -> bool:
        """Whether it counts up and starts again, as the lines of orders of several lengths do."""
        if not self.is_whole or not (self._steps > 0).any():
            return False
        starts = self.numbers[1:] == self.numbers.min()
        counts_on = self._steps == self._steps[self._steps > 0].min()
        lengths = np.diff(np.flatnonzero(starts))
        return bool((starts | counts_on).mean() > 0.95) and len(set(lengths)) > 1

    @property
    def is_rating_scale(self) -> bool:
        """Whole or half numbers up to 10, which look like neither prices nor counts."""
        return is_rating_scale(self.numbers) and not self.share(r"[.,]\d\d$")


def is_rating_scale(values: np.ndarray) -> bool:
    if not len(values) or not (np.abs(values) <= 10).all() or (values * 2 % 1).any():
        return False
    return not ((values == 1).mean() > 0.5 and (values >= 1).all())


class Sample:
    """A table's names, and as much of its cells as is asked for."""

    def __init__(self, names: Sequence[str], pieces: Callable[[], Iterator[pl.DataFrame]]) -> None:
        self.names = list(names)
        self._pieces = pieces
        self._contents: dict[str, Contents] = {}

    @classmethod
    def of(cls, table: pl.DataFrame) -> Self:
        return cls(table.columns, lambda: iter([table]))

    @property
    def has_header(self) -> bool:
        return self.names[:1] != ["1"]

    def _stretches(self, name: str) -> Iterator[pl.Series]:
        """Short ones first, since most questions need no more."""
        length = JUDGED_CELLS + 100
        for piece in self._pieces():
            column = piece.get_column(name)
            while len(column):
                yield column.head(length)
                column = column.slice(length)
                length = min(8 * length, 1 << 20)

    def __getitem__(self, name: str) -> Contents:
        if name not in self._contents:
            self._contents[name] = Contents(lambda: self._stretches(name))
        return self._contents[name]

    def head(self, rows: int) -> pl.DataFrame:
        parts = []
        for piece in self._pieces():
            parts.append(piece.head(rows))
            rows -= len(parts[-1])
            if rows <= 0:
                break
        return parts[0] if len(parts) == 1 else pl.concat(parts, how="diagonal_relaxed")

    def opening(self, *names: str) -> list[pl.Series]:
        """These columns' first rows, for what they have in common. They are text, or null."""
        parts = []
        rows = OPENING_ROWS
        for piece in self._pieces():
            cells = {str(at): as_text(piece[name].head(rows)) for at, name in enumerate(names)}
            parts.append(pl.DataFrame(cells).select(pl.all().str.head(JUDGED_CHARACTERS)))
            rows -= len(parts[-1])
            if rows <= 0:
                break
        stripped = (column.str.strip_chars() for column in pl.concat(parts))
        return [column.set(columns.is_blank(column), None) for column in stripped]

    @cached_property
    def number_shares(self) -> dict[str, float]:
        """How much of each column's opening is numbers; NaN if all of it is blank."""
        opening = self.head(max(20, min(JUDGED_CELLS, 50_000 // max(len(self.names), 1))))
        if opening.is_empty():
            return dict.fromkeys(self.names, np.nan)
        text = stacked(opening).str.head(40)
        is_plain = text.cast(pl.Float64, strict=False).is_not_nan().fill_null(False)
        others = (~is_plain).arg_true()
        rest = text.gather(others)
        is_filled = is_plain.clone().scatter(others, ~columns.is_blank(rest))
        is_number = is_plain.clone().scatter(others, columns.may_be_number(rest))
        numbers = is_number.to_numpy().reshape(opening.width, -1).sum(axis=1)
        filled = is_filled.to_numpy().reshape(opening.width, -1).sum(axis=1)
        shares = np.divide(numbers, filled, out=np.full(len(filled), np.nan), where=filled > 0)
        return dict(zip(opening.columns, shares.tolist(), strict=True))

    def not_numeric(self, names: Iterable[str]) -> list[str]:
        """Those that may hold words or dates. In a wide table, this spares a look at each."""
        return [name for name in names if not self.number_shares[name] >= 0.9]

    def named_for(self, *roles: str) -> list[str]:
        """The columns whose names suggest any of these roles, the most telling first."""
        tiers = (tier for role in roles for tier in columns.named_for(role, self.names))
        return [name for tier in tiers for name in tier]

    def dtype(self, name: str) -> pl.DataType:
        return self.head(1)[name].dtype

    def first_rows(self) -> list[Sequence[object]]:
        return [*([self.names] if self.has_header else []), *self.head(3).rows()]
