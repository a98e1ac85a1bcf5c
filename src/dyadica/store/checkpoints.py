"""Saving long fits as they go, so that a second run takes up where the first was stopped."""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import dyadica
from dyadica.io import files
from dyadica.messages import DyadicaError, check_number, say
from dyadica.models.snapshots import Snapshot, keepers
from dyadica.store.tensors import TensorFile, write_tensors


def _digest(arrays: Snapshot) -> str:
    digest = hashlib.sha256(dyadica.__version__.encode())
    for name in sorted(arrays):
        digest.update(f"{name}{arrays[name].shape}".encode())
        digest.update(arrays[name].reshape(-1).view("uint8").data)
    return digest.hexdigest()[:32]


class _File:
    def __init__(self, path: Path, every: float) -> None:
        self.path, self.every, self.saved_at = path, every, time.monotonic()

    def latest(self) -> Snapshot | None:
        if not self.path.exists():
            return None
        with suppress(ValueError, TypeError, LookupError):
            file = TensorFile(self.path)
            snapshot = {name: file.read(name) for name in file.names()}
            if file.metadata == {"digest": _digest(snapshot)}:
                say("resuming", path=self.path)
                return snapshot
        say("checkpoint_damaged", path=self.path)
        return None

    def offer(self, snapshot: Callable[[], Snapshot], last: bool) -> None:
        # A job may hold several fits: the end of a long one is kept while the others run.
        if time.monotonic() - self.saved_at >= self.every or (last and self.path.exists()):
            arrays = snapshot()
            with files.replacing(self.path) as draft, draft.open("wb") as file:
                write_tensors(file, arrays, {"digest": _digest(arrays)})
            self.saved_at = time.monotonic()


@contextmanager
def checkpoints(folder: files.PathLike, every: float = 30) -> Iterator[None]:
    """Within this block, fits save their state to a folder every so many seconds.

    A fit with the same data, settings and seed resumes from there, and ends with the same bits as
    one that was never stopped. The block's checkpoints are deleted once it ends without error.
    """
    check_number("every", every)
    place, used = Path(folder).expanduser(), []
    try:
        place.mkdir(exist_ok=True)
    except OSError as error:
        raise DyadicaError(f"Cannot keep checkpoints in {folder}: {error.strerror}") from None
    files.check_output(place / "any.checkpoint")

    def keeper(identity: Snapshot) -> _File:
        used.append(place / f"{_digest(identity)}.checkpoint")
        return _File(used[-1], every)

    token = keepers.set(keeper)
    try:
        yield
    finally:
        keepers.reset(token)
    for path in used:
        path.unlink(missing_ok=True)
