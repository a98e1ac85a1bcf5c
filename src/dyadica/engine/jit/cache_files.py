"""Files in the user's cache, for what takes long to build and can be built again."""

from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path
from xxhash import xxh3_128, xxh3_128_hexdigest

CHECKSUM_BYTES = 16


def stamp_of(path: str | Path) -> Hashable:
    """It changes when the file does."""
    status = Path(path).stat()
    return str(path), status.st_mtime_ns, status.st_size


class CacheFile:
    """One for each `key`. It reads as None if it is damaged, or was made from other `sources`."""

    def __init__(self, label: str, key: Hashable, sources: Hashable, folder: str | None = None):
        name = f"{label}-{xxh3_128_hexdigest(ascii(key).encode())}"
        self._path = Path(folder or user_cache_path("dyadica")) / "compiled" / name
        self._sources = ascii((key, sources)).encode()

    def _checksum(self, contents: bytes) -> bytes:
        checksum = xxh3_128(self._sources)
        checksum.update(contents)
        return checksum.digest()

    def read(self) -> bytes | None:
        with suppress(OSError), self._path.open("rb", buffering=0) as file:
            checksum, contents = file.read(CHECKSUM_BYTES), file.read()
            return contents if checksum == self._checksum(contents) else None
        return None

    def write(self, contents: bytes) -> None:
        """Whatever a second writer or a full disk leaves of it fails its checksum."""
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.write_bytes(self._checksum(contents) + contents)
