"""Parquet that may be damaged. Polars then panics, and prints that before it raises."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

import polars as pl

STANDARD_ERROR = 2


@contextmanager
def _hushed() -> Iterator[None]:
    """Standard error belongs to the whole process, so it is left alone if others may need it."""
    others = set(threading.enumerate()) - {threading.current_thread()}
    with ExitStack() as stack:
        if all(thread.name.startswith("dyadica") for thread in others):  # our pool never prints
            with suppress(OSError), open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                stack.callback(os.close, kept := os.dup(STANDARD_ERROR))
                stack.callback(os.dup2, kept, STANDARD_ERROR)
                os.dup2(nowhere.fileno(), STANDARD_ERROR)
        yield


def read_parquet(data: bytes | list[bytes], columns: Sequence[str] | None = None) -> pl.DataFrame:
    """The rows of one file or of several, with only those of the `columns` that they have."""
    wanted = pl.all() if columns is None else pl.selectors.by_name(columns, require_all=False)
    with _hushed():
        return pl.scan_parquet(data).select(wanted).collect()
