"""Large tables of documents as pieces that can be read apart, on any machine that has the files."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from dyadica.io import files, tables
from dyadica.io.corpus import DocumentOptions, documents_in, roles_in
from dyadica.io.documents import Skipped
from dyadica.io.sources import gather
from dyadica.messages import DyadicaError, silenced

LINES, DELIMITED, PARQUET = {".jsonl", ".ndjson"}, {".csv", ".tsv", ".tab"}, {".parquet", ".pq"}
_last = threading.local()


def can_be_cut(path: Path) -> bool:
    return files.suffix_of(path) in LINES | DELIMITED or path.suffix.lower() in PARQUET


def table_files(source: Any) -> list[Path]:
    paths, skipped = tables.as_paths(source), Skipped()
    chosen = list(gather(paths or [], [can_be_cut], skipped))
    if not chosen or not all(map(can_be_cut, chosen)):
        raise DyadicaError("Only CSV, TSV, JSON Lines and Parquet files can be read in pieces.")
    skipped.report()
    return [path.resolve() for path in chosen]


def _opened(path: Path) -> Any:
    return files.DECOMPRESSORS.get(path.suffix.lower(), open)(path, "rb")


@dataclass(frozen=True)
class Piece:
    path: Path
    start: int  # in bytes, or for Parquet in rows
    length: int
    header: bytes = b""

    def _bytes(self) -> bytes:
        # A compressed file seeks by reading, so it stays open from one piece to the next.
        if getattr(_last, "path", None) != self.path or self.start == 0:
            _last.file, _last.path = _opened(self.path), self.path
        _last.file.seek(self.start)
        return self.header + _last.file.read(self.length)

    def table(self, options: DocumentOptions) -> pl.DataFrame:
        if self.path.suffix.lower() in PARQUET:
            return pl.scan_parquet(self.path, glob=False).slice(self.start, self.length).collect()
        text = files.decoded(self._bytes(), self.path, options.encoding)
        return tables.read_table(self.path, options.table_options, text)

    def documents(self, options: DocumentOptions) -> pl.DataFrame:
        """`text`, and `id` if the table has one."""
        with silenced():
            return documents_in({self.path: self.table(options)}, options, from_frame=False)


def _spans(path: Path, size: int, quoted: bool) -> Iterator[tuple[int, bytes]]:
    """Stretches of about this size that end with a record."""
    with _opened(path) as file:
        start = 0
        while part := file.read(size) + file.readline():
            quotes, more = part.count(b'"') * quoted, []
            while quotes % 2 and (line := file.readline()):  # the line break lay inside a cell
                quotes += line.count(b'"')
                more.append(line)
            part += b"".join(more)
            if part.strip():
                yield start, part
            start += len(part)


def cut(settings: tuple[int, DocumentOptions], path: Path) -> list[Piece]:
    """A file as pieces of about so many bytes. A table's header must be its first line."""
    size, options = settings
    if "\n,".encode(options.encoding)[-2:] != b"\n,":
        raise DyadicaError(f"Files in {options.encoding} cannot be read in pieces.")
    if path.suffix.lower() in PARQUET:
        scan = pl.scan_parquet(path, glob=False)
        rows, head = scan.select(pl.len()).collect().item(), scan.head(1000).collect()
        step = max(1, size * len(head) // max(int(head.estimated_size()), 1))
        return [Piece(path, start, step) for start in range(0, rows, step)]
    pieces, header, delimited = [], b"", files.suffix_of(path) in DELIMITED
    for start, part in _spans(path, size, delimited):
        pieces.append(Piece(path, start, len(part), header))
        if delimited and len(pieces) == 1 and options.header is not False:
            header = part.lstrip()[: part.lstrip().find(b"\n") + 1]
    return pieces


def settled(options: DocumentOptions, first: Piece) -> DocumentOptions:
    """The same options with every choice made, so that all pieces are read alike."""
    table = tables.concatenate({first.path: first.table(options)})
    texts, found = roles_in(table, options)
    if table.columns[0] == "1" and options.header is not False:
        raise DyadicaError(
            f"{first.path} seems to have no header. To read it in pieces, say so with --no-header."
        )
    columns = dict.fromkeys(("title_col", "date_col", "label_col"), "none")
    return replace(
        options,
        text_col=texts,
        id_col=found["id"] or "none",
        header=options.header is not False,
        **columns,
    )
