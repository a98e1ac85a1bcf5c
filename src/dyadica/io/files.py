"""Finding input files, reading their bytes, and writing output without risking what is there."""

import bz2
import glob
import gzip
import io
import lzma
import os
import secrets
import shutil
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any

from dyadica.engine.devices import check_memory
from dyadica.io import archives
from dyadica.messages import DyadicaError, InputError, LimitError

PathLike = str | os.PathLike[str]
STANDARD_INPUT = Path("-")
DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
MOST_DECOMPRESSED = 8 << 30
MOST_NESTING = 64
READING_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def expand(source: PathLike) -> list[Path]:
    """The files or folders that a path or a glob pattern names."""
    path = Path(source).expanduser()
    if path == STANDARD_INPUT or (os.fspath(source) and os.path.exists(path)):  # noqa: PTH110
        return [path]
    if matches := sorted(glob.glob(str(path), recursive=True)) if os.fspath(source) else []:  # noqa: PTH207
        return [Path(match) for match in matches]
    if archive := archives.archive_of(path):
        inside = sorted(archives.members(archive))
        if found := [file for file in inside if file.is_relative_to(path) or file.match(str(path))]:
            return found
    raise InputError(f"There is no file or folder named {os.fspath(source)[:200]!r}.")


def walk_archive(archive: Path) -> list[Path]:
    members = archives.members(archive)
    _check_expansion(archive, sum(entry.file_size for entry in members.values()))
    return sorted(members)


def walk(folder: Path) -> Iterator[Path]:
    """Every file below a folder, in a fixed order, each once. Hidden folders come as themselves."""
    visited = set()

    def visit(here: Path, depth: int) -> Iterator[Path]:
        if depth > MOST_NESTING:
            raise LimitError(f"{folder} has folders nested over {MOST_NESTING} deep.")
        visited.add(here.resolve())
        for path in sorted(here.iterdir()):
            if not path.is_dir() or path.name.startswith("."):
                yield path
            elif path.resolve() not in visited:
                yield from visit(path, depth + 1)

    return visit(folder, 0)


def suffix_of(path: Path) -> str:
    """The ending that tells a file's format, whether or not it is compressed."""
    name = Path(path.name.lower())
    return name.with_suffix("").suffix if name.suffix in DECOMPRESSORS else name.suffix


def _check_expansion(path: Path, size: int) -> None:
    if size > MOST_DECOMPRESSED:
        raise LimitError(
            f"{path} expands to over {MOST_DECOMPRESSED / 2**30:g} GiB. Decompress or split it "
            "first."
        )
    check_memory_for(path, size)


def check_memory_for(path: Path, size: int) -> None:
    """Every reader holds the bytes, and at least as much again in what it makes of them."""
    check_memory(2 * size, f"Reading {size / 2**30:,.1f} GiB of {path}")


def opened(path: Path) -> IO[bytes]:
    """A file's bytes, from inside any archive and compression."""
    decompress = DECOMPRESSORS.get(path.suffix.lower())
    if (archive := archives.archive_of(path)) is None:
        return (decompress or open)(path, "rb")
    member = archives.open_member(archive, path)
    return decompress(member) if decompress else member


def read_bytes(path: Path) -> bytes:
    if path == STANDARD_INPUT:
        return sys.stdin.buffer.read()
    try:
        if path.suffix.lower() in DECOMPRESSORS or archives.archive_of(path):
            with opened(path) as file:
                parts: list[bytes] = []
                while part := file.read(1 << 26):
                    parts.append(part)
                    _check_expansion(path, sum(map(len, parts)))
            data = b"".join(parts)
        else:
            check_memory_for(path, path.stat().st_size)
            data = path.read_bytes()
    except READING_ERRORS as error:
        cause = getattr(error, "strerror", "") or error
        raise InputError(f"Cannot read {path}: {cause}") from None
    if data.startswith(b"PK"):  # xlsx, docx and npz are archives, which their parsers expand
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(data)) as archive:
            _check_expansion(path, sum(member.file_size for member in archive.infolist()))
    return data


def read_text(path: Path, encoding: str) -> str:
    return decoded(read_bytes(path), path, encoding)


def decoded(data: bytes, path: Path, encoding: str) -> str:
    try:
        text = data.decode(encoding)
        if text[:100].count("\0") > len(text[:100]) / 4:  # UTF-16 without its mark passes for UTF-8
            raise UnicodeError
    except LookupError:
        raise InputError(f"There is no encoding named {encoding!r}.") from None
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding} text. Name its encoding with --encoding (encoding= in "
            "Python), such as cp1252 or utf-16."
        ) from None
    return text.removeprefix("\ufeff")


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any work is done, an output that cannot be written or is also an input."""
    target = Path(path).expanduser().resolve()
    if target.is_dir():
        raise DyadicaError(f"Cannot write {path}: it is a folder.")
    if not target.parent.is_dir():
        raise DyadicaError(f"Cannot write {path}: there is no folder {Path(path).parent}.")
    if not os.access(target.parent, os.W_OK) or (
        target.exists() and not os.access(target, os.W_OK)
    ):
        raise DyadicaError(f"Cannot write {path}: permission denied.")
    if not target.exists():
        return
    if not target.is_file():
        raise DyadicaError(f"Cannot write {path}: it is not an ordinary file.")
    for source in (found for pattern in inputs for found in expand(pattern)):
        inside = (
            source.is_dir() and target.is_relative_to(source.resolve()) and target.suffix != ".dy"
        )
        if inside or (source.exists() and target.samefile(source)):
            raise DyadicaError(f"Cannot write {path}: it is one of the inputs.")


@contextmanager
def replacing(path: PathLike, guard: AbstractContextManager[None] | None = None) -> Iterator[Path]:
    """Yield a file to write. It takes the target's place, whole, only if all goes well.

    The `guard` is held for that last step.
    """
    check_output(path)
    target = Path(path).expanduser().resolve()
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)
        mode = draft.stat().st_mode
        yield draft
        draft.chmod(mode)  # a library may have made the file anew
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        with guard or nullcontext():
            draft.replace(target)
    except OSError as error:
        raise DyadicaError(f"Cannot write {path}: {error.strerror or error}") from None
    finally:
        draft.unlink(missing_ok=True)
