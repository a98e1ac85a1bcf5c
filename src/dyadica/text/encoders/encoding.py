"""A long run of an encoder, which shows its progress and is not lost to Ctrl-C."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from dyadica.messages import log, progress
from dyadica.text import hashing
from dyadica.text.encoders.embeddings import directions, rounded
from dyadica.text.encoders.source import EncoderSource

STEP_CHARACTERS = 60_000  # about a second's work
KEPT_SECONDS = 7 * 24 * 3600
LEAST_WORTH_KEEPING = 500  # texts


def steps_of(texts: Sequence[str], characters: int) -> list[tuple[int, int]]:
    """Runs of texts with about so many characters. Even a short one has some cost."""
    reach = np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)) + 10)
    starts = np.flatnonzero(np.diff(reach // characters, prepend=-1)).tolist()
    return list(pairwise([*starts, len(texts)]))


class Encoding:
    """It encodes no text twice."""

    def __init__(self, source: EncoderSource, verbose: bool) -> None:
        self.source = source
        self.verbose = verbose
        self.done: dict[int, bytes] = {}

    def embeddings(self, texts: Sequence[str]) -> np.ndarray:
        """In eight bits."""
        keys = hashing.of_strings(texts).tolist()
        waiting = {key: text for key, text in zip(keys, texts, strict=True) if key not in self.done}
        # Texts of a length share a step, and so fill their batches.
        order = sorted(waiting, key=lambda key: len(waiting[key]))
        steps = steps_of([waiting[key] for key in order], STEP_CHARACTERS)
        with progress("Encoding", len(steps), self.verbose) as advance:
            for first, last in steps:
                step = order[first:last]
                vectors = self.source.encoder.encode([waiting[key] for key in step])
                self.done.update(zip(step, map(np.ndarray.tobytes, rounded(vectors)), strict=True))
                advance(f"{last:,} of {len(order):,}")
        return self._table(keys)

    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        return directions(self.embeddings(texts))

    def _table(self, keys: Sequence[int]) -> np.ndarray:
        joined = bytearray().join(map(self.done.__getitem__, keys))
        return np.frombuffer(joined, np.int8).reshape(len(keys), len(self.source.probe))

    def write(self, path: Path) -> None:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        keys = list(self.done)
        with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            np.savez(file, keys=np.array(keys, np.uint64), embeddings=self._table(keys))

    def read(self, path: Path) -> None:
        with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), np.load(path) as file:
            rows = map(np.ndarray.tobytes, file["embeddings"])
            self.done = dict(zip(file["keys"].tolist(), rows, strict=True))
            log.info(f"Resuming with the {len(self.done):,} texts that were encoded before.")


def _folder() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("dyadica") / "encoding"


@contextmanager
def resumable(source: EncoderSource, digests: np.ndarray, verbose: bool) -> Iterator[Encoding]:
    """For the texts with these digests.

    Embeddings are the user's data. So they are written only if the work is interrupted, for the
    user's eyes alone, and are removed when it is finished or after a week.
    """
    encoding = Encoding(source, verbose)
    if len(digests) < LEAST_WORTH_KEEPING:
        yield encoding
        return
    encoder = hashing.of_strings([source.probe.tobytes().hex()])
    path = _folder() / f"{int(hashing.of_pairs(encoder, digests.sum(keepdims=True))[0]):016x}.npz"
    with suppress(OSError):
        for old in path.parent.glob("*.npz"):
            if time.time() - old.stat().st_mtime > KEPT_SECONDS:
                old.unlink()
    encoding.read(path)
    try:
        yield encoding
    except (KeyboardInterrupt, SystemExit):
        if len(encoding.done) >= LEAST_WORTH_KEEPING:
            with suppress(OSError):
                encoding.write(path)
                log.warning(
                    f"Kept the embeddings of {len(encoding.done):,} texts in {path}. "
                    "Run the same again to resume."
                )
        raise
    with suppress(OSError):
        path.unlink()
