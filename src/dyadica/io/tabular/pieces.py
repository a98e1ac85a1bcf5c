"""Large tables as pieces that can be read apart, on any machine that has the files."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import polars as pl

from dyadica.engine.devices import Cluster, Device
from dyadica.engine.distributed.placement import map_on
from dyadica.io import archives, files
from dyadica.io.formats.records import flattened
from dyadica.io.sources import Skipped, gather
from dyadica.io.tabular import delimited, frames, headers, tables
from dyadica.io.tabular.contents import Sample
from dyadica.io.tabular.tables import DELIMITED, PARQUET, TableOptions
from dyadica.messages import DyadicaError, InputError, LimitError, silenced

LINES = {".jsonl", ".ndjson"}
PROGRAM_BYTES, LEAST_BUDGET = 400 << 20, 64 << 20  # the libraries and kernels, and budget to work
WORKER_BUDGET = 1 << 30
BYTES_FOR_TEXT, MOST_BYTES = 32, 32 << 20  # of memory for a byte that is read; of a piece
LONGEST_CELL_PIECES = 4
NO_TABLE = "Only a table with a row for each event or document can be read in pieces."
_last = threading.local()


def memory_budget(memory: int | str | None) -> int:
    """The bytes left for data under a limit such as "2GB", or without one in a worker."""
    if memory is None:
        return WORKER_BUDGET
    match = re.fullmatch(r"(\d+\.?\d*) *(?:([kmgt])i?)?b?", str(memory).strip().lower())
    if match is None:
        raise InputError(f"memory must be a size, such as 800MB or 4GB; got {memory!r}.")
    limit = float(match[1]) * 1024 ** " kmgt".index(match[2] or " ")
    if limit < PROGRAM_BYTES + LEAST_BUDGET:
        raise LimitError(f"memory must be at least {(PROGRAM_BYTES + LEAST_BUDGET) >> 20}MB.")
    return int(limit) - PROGRAM_BYTES


def budget_left(budget: int, needed: int, what: str) -> int:
    """What is left for blocks, once `what` has the bytes that it needs throughout a fit."""
    if (lack := LEAST_BUDGET // 4 + needed - budget) > 0:
        raise LimitError(
            f"{what} need {-(-lack >> 20)} MB more memory. Raise the limit, or lower k."
        )
    return budget - needed


def _can_be_cut(path: Path) -> bool:
    if path.suffix.lower() in PARQUET:
        return archives.archive_of(path) is None
    return files.suffix_of(path) in LINES | DELIMITED


def _table_files(source: Any, skipped: Skipped) -> list[Path]:
    """None at all, unless every one can be cut."""
    chosen = gather(tables.as_paths(source) or [], [_can_be_cut], skipped)
    return [path.resolve() for path in chosen] if all(map(_can_be_cut, chosen)) else []


def is_streamed(source: Any, device: Device, memory: int | str | None) -> bool:
    """A cluster's workers read what can be cut. Anything else is read here, and sent to them."""
    if memory is not None and device != "cpu":
        raise InputError("memory limits a fit on this machine's CPU, not on a GPU or a cluster.")
    if memory is not None:
        return True
    return isinstance(device, Cluster) and bool(_table_files(source, Skipped()))


@dataclass(frozen=True)
class Piece:
    path: Path
    start: int  # in bytes, or for Parquet in rows
    length: int
    header: bytes = b""
    shape: delimited.Shape | None = None

    @property
    def shows_columns(self) -> bool:
        """Whether it has its file's columns. Further on in JSON Lines, records may lack a key."""
        return self.shape is not None or self.start == 0

    def text(self, encoding: str) -> str:
        # A compressed file seeks by reading, so it stays open from one piece to the next.
        if getattr(_last, "end", None) != (self.path, self.start):
            _last.file = files.opened(self.path)
            _last.file.seek(self.start)
        data, _last.end = _last.file.read(self.length), (self.path, self.start + self.length)
        return files.decoded(self.header + data, self.path, encoding)

    def table(self, options: TableOptions) -> pl.DataFrame:
        if self.path.suffix.lower() in PARQUET:
            scan = pl.scan_parquet(self.path, glob=False)
            return frames.literal_names(flattened(scan.slice(self.start, self.length).collect()))
        options = replace(options, header=bool(self.header), shape=self.shape)
        return tables.read_table(self.path, options, self.text(options.encoding))

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Notes would repeat for each piece, and messages count rows from its start."""
        try:
            with silenced():
                yield
        except DyadicaError as error:
            unit = "row" if self.path.suffix.lower() in PARQUET else "byte"
            raise type(error)(f"In {self.path}, from {unit} {self.start:,} on: {error}") from None


def _ends_in_cell(data: bytes, separator: str) -> bool:
    """Whether these lines leave a quoted cell open. A quote amid a cell is only text."""
    if b'"' not in data:
        return False
    ends = re.escape(separator.replace(delimited.UNIT, ":").encode())
    opens = rb"(?:^|(?<=[%b\n])|(?<=[%b] )|(?<=\xef\xbb\xbf))" % (ends, ends)
    closed = rb'(?:[^"]++|%b"(?:[^"]++|"")*+"|(?!%b)")*+' % (opens, opens)
    return re.fullmatch(closed, data) is None


def _spans(path: Path, start: int, size: int, separator: str | None) -> Iterator[tuple[int, int]]:
    """The starts and lengths of stretches of about this size that end with a record.

    With a separator, a line break may lie inside a quoted cell.
    """
    with files.opened(path) as file:
        file.seek(start)
        while part := file.read(size) + file.readline():
            length = len(part)
            if separator and _ends_in_cell(part, separator):
                rest = _rest_of_record(file, separator, max(LONGEST_CELL_PIECES * size, 1 << 24))
                if rest is None:  # the quote was only text, or the piece's reader will name it
                    file.seek(start + length)
                length += rest or 0
            if re.search(rb"[^\s,;|]", part):
                yield start, length
            start += length


def _rest_of_record(file: IO[bytes], separator: str, most: int) -> int | None:
    """How many bytes end a record from inside a quoted cell, or None if so many do not."""
    length = 0
    while length < most and (line := file.readline()):
        length += len(line)
        if not _ends_in_cell(b'"' + line, separator):
            return length
    return None


def _layout(path: Path, options: TableOptions) -> Piece:
    """An empty piece where a table's rows start, with any header and the shape that all share."""

    def opening(size: int, separator: str | None) -> tuple[int, str]:
        _, length = next(_spans(path, 0, size, separator), (0, 0))
        return length, Piece(path, 0, length).text(options.encoding)

    text = delimited.prepare(opening(4 * delimited.SAMPLE_CHARACTERS, None)[1])
    shape = delimited.sniff(text, options.names, options.spaces)
    length, text = opening(delimited.SAMPLE_CHARACTERS, shape.separator)
    if shape.agreement <= 0.9 and not shape.named and options.header is None:
        raise InputError(NO_TABLE)
    whole, header = tables.read_table(path, options, text), b""
    with files.opened(path) as file:
        for _ in range(0 if options.header is False else shape.skipped_lines):
            file.readline()
        while whole.columns[0] != "1" and (not header or _ends_in_cell(header, shape.separator)):
            header += file.readline() or b'"'
        first = Piece(path, file.tell(), 0, header, shape._replace(skipped_lines=0))
    if whole.is_empty():
        return first
    for _ in range(headers.MOST_DESCRIBING_ROWS + 1):  # such rows are part of no piece
        with first.reading():
            if len(replace(first, length=length - first.start).table(options)) == len(whole):
                return first
        first = replace(first, start=sum(next(_spans(path, first.start, 1, shape.separator))))
    raise InputError(NO_TABLE)


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        yield
    except (*files.READING_ERRORS, pl.exceptions.PolarsError) as error:
        raise InputError(f"Cannot read {path}: {str(error).splitlines()[0]}") from None


def _cut(size: int, options: TableOptions, path: Path) -> list[Piece]:
    if "\n,".encode(options.encoding)[-2:] != b"\n,":
        raise InputError(f"Files in {options.encoding} cannot be read in pieces.")
    with _readable(path):
        if path.suffix.lower() in PARQUET:
            scan = pl.scan_parquet(path, glob=False)
            rows, head = scan.select(pl.len()).collect().item(), scan.head(1000).collect()
            step = max(1, size * len(head) // max(int(head.estimated_size()), 1))
            return [Piece(path, start, step) for start in range(0, rows, step)]
        first = _layout(path, options) if files.suffix_of(path) in DELIMITED else Piece(path, 0, 0)
        spans = _spans(path, first.start, size, first.shape.separator if first.shape else None)
        return [replace(first, start=start, length=length) for start, length in spans]


def _no_rows(options: TableOptions, piece: Piece) -> pl.DataFrame:
    """A file's columns, from a little of its first piece."""
    if piece.path.suffix.lower() in PARQUET:
        length = 1
    else:
        separator = piece.shape.separator if piece.shape else None
        size = 1 if piece.shape else delimited.SAMPLE_CHARACTERS
        length = sum(next(_spans(piece.path, piece.start, size, separator))) - piece.start
    with piece.reading():
        return replace(piece, length=length).table(options).clear()


def widened(table: pl.DataFrame, names: pl.DataFrame) -> pl.DataFrame:
    """A piece's rows with all the columns of an empty table, and under its names."""
    return tables.concatenate({Path("names"): names, Path("piece"): table})


def sample_of(parts: list[Piece], options: TableOptions, device: Device) -> Sample:
    """The same as that of the whole table. It reads past the first piece only if it must."""
    with parts[0].reading():
        first = parts[0].table(options)
    openings = {piece.path: piece for piece in reversed(parts) if piece.path != parts[0].path}
    later = list(reversed(openings.values()))
    empty = map_on(device, partial(_no_rows, options), later) if later else []
    first = tables.concatenate(
        {parts[0].path: first} | {p.path: table for p, table in zip(later, empty, strict=True)}
    )

    def each_table() -> Iterator[pl.DataFrame]:
        yield first
        for piece in parts[1:]:
            with piece.reading():
                table = widened(piece.table(options), first.clear())
            yield table

    return Sample(first.columns, each_table)


def pieces_of(source: Any, options: TableOptions, device: Device, budget: int) -> list[Piece]:
    """Pieces small enough to be read within so many bytes."""
    paths = _table_files(source, skipped := Skipped())
    if not paths:
        raise InputError("Only CSV, TSV, JSON Lines and Parquet files can be read in pieces.")
    skipped.report()
    cut = partial(_cut, min(budget // BYTES_FOR_TEXT, MOST_BYTES), options)
    if found := [piece for of_file in map_on(device, cut, paths) for piece in of_file]:
        return found
    raise InputError(f"{paths[0]} has no rows.")
