"""A .zip file as a folder. Its members have paths such as data.zip/ratings.csv."""

import os
import zipfile
from functools import lru_cache
from pathlib import Path
from typing import IO

from dyadica.messages import InputError

Members = dict[Path, zipfile.ZipInfo]


def is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and os.path.isfile(path)  # noqa: PTH113 (long names)


def archive_of(path: Path) -> Path | None:
    """The archive that a path leads into, if any."""
    return next(filter(is_archive, path.parents), None) if ".zip" in str(path).lower() else None


@lru_cache(maxsize=1)  # or each of many members would have the whole index read again
def _index(archive: Path, _version: tuple[int, ...]) -> tuple[zipfile.ZipFile, Members]:
    try:
        opened = zipfile.ZipFile(archive)
    except (zipfile.BadZipFile, OSError, NotImplementedError, ValueError) as error:
        raise InputError(f"Cannot read {archive}: {error}") from None
    entries = [entry for entry in opened.infolist() if not entry.is_dir()]
    return opened, {archive / entry.filename.lstrip("/"): entry for entry in entries}


def _current_index(archive: Path) -> tuple[zipfile.ZipFile, Members]:
    status = archive.stat()
    return _index(archive, (os.getpid(), status.st_ino, status.st_mtime_ns, status.st_size))


def members(archive: Path) -> Members:
    return _current_index(archive)[1]


def open_member(archive: Path, path: Path) -> IO[bytes]:
    opened, entries = _current_index(archive)
    try:
        return opened.open(entries[path])
    except KeyError:
        raise InputError(f"There is no file named {str(path)!r}.") from None
    except (RuntimeError, zipfile.BadZipFile):
        raise InputError(
            f"Cannot read {path}: it is encrypted, damaged or packed in an unusual way. Unzip it."
        ) from None
