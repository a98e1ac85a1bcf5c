"""Which encoder a model uses, and getting hold of it."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np

from dyadica.messages import DyadicaError, InputError, MissingEncoderError, missing_extra
from dyadica.schema import Array, Component, Sizes, private, public
from dyadica.text.encoders import folders
from dyadica.text.encoders.folders import Folder
from dyadica.text.encoders.foreign import ForeignEncoder, by_library

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SHORT_NAMES = {"english": ENGLISH, "multilingual": MULTILINGUAL}
LIBRARIES = ("huggingface_hub", "onnx", "onnxruntime", "safetensors", "tokenizers")
# An encoder is known by what it makes of this. Eight bits move a vector by far less.
PROBE = "The parcel came three days late, and nobody answered my calls."
LEAST_AGREEMENT = 0.95


class Encoder(Protocol):
    def encode(self, texts: Sequence[str], kind: str = "document") -> np.ndarray:
        """A row of length 1 for each text, which is a "document" or a "query"."""


def is_object(choice: Any) -> bool:
    return hasattr(choice, "encode") and not isinstance(choice, str)


def check_choice(choice: Any) -> None:
    if not (is_object(choice) or (isinstance(choice, str | os.PathLike) and os.fspath(choice))):
        raise InputError(
            "An encoder is a name on the hub, a folder, or an object with an `encode` method; "
            f"got {choice!r}."
        )


def _check_libraries() -> None:
    for name in LIBRARIES:
        if find_spec(name) is None:
            raise missing_extra("embed", name)


@lru_cache(maxsize=2)
def _running(folder: Folder, name: str, _modified: float) -> Encoder:
    if not folder.config or not folder.has_weights:
        raise InputError(
            f"{name} holds no encoder. That takes config.json, tokenizer.json, and the weights as "
            "model.safetensors or model.onnx."
        )
    try:
        if folder.plan(folder.files)[0] == "library":
            return by_library(folder, name)
        from dyadica.text.encoders.runtime import OnnxEncoder

        return OnnxEncoder(folder)
    except (DyadicaError, MemoryError):
        raise
    except Exception as error:  # each library has its own, for files that it cannot read
        raise InputError(f"Cannot read the encoder in {folder.path}: {error}") from error


def _run(folder: Folder, name: str) -> Encoder:
    """One that is open already is used again, unless its files have changed."""
    files = (each.stat().st_mtime for each in folder.path.glob("*") if each.is_file())
    return _running(folder, name, max(files, default=0))


class EncoderSource(Component):
    """A name on the hub with a revision; or a folder's name; or the class of a user's object."""

    name: str = public()
    revision: str | None = public()
    is_object: bool = public()
    probe: np.ndarray = public(Array("dimensions", "float32"))
    folder: str | None = private()

    def is_consistent(self, sizes: Sizes) -> bool:
        return self.revision is None or self.revision.isalnum()

    @classmethod
    def chosen(cls, choice: Any, earlier: Self | None = None) -> Self:
        """As a user names it, which alone may start a download. It must match an `earlier` one."""
        check_choice(choice)
        revision = None
        place = None
        encoder: Encoder
        if is_object(choice):
            name = type(choice).__name__
            encoder = ForeignEncoder(choice)
        else:
            _check_libraries()
            name = os.fspath(choice)
            if name not in SHORT_NAMES and (path := Path(name).expanduser()).is_dir():
                folder = Folder(path.resolve())
                encoder = _run(folder, name)
                name = folder.path.name
                place = str(folder.path)
            else:
                name = folders.hub_name(SHORT_NAMES.get(name, name))
                pinned = earlier.revision if earlier and earlier.name == name else None
                folder = folders.downloaded(name, pinned)
                encoder = _run(folder, name)
                revision = folder.path.name
        source = cls(name, revision, is_object(choice), encoder.encode([PROBE])[0], place)
        if earlier is not None:
            earlier._check_same(source.probe, name)
        vars(source)["_encoder"] = encoder
        return source

    def _check_same(self, probe: np.ndarray, name: str) -> None:
        if probe.shape != self.probe.shape or probe @ self.probe < LEAST_AGREEMENT:
            raise InputError(
                f"The encoder {name} gives other vectors than the one that this model was fitted "
                f"with, {self.description}."
            )

    @property
    def description(self) -> str:
        if self.revision is not None:
            return f"{self.name}, revision {self.revision}"
        return f"{'an object of the class' if self.is_object else 'the folder'} {self.name}"

    def _at_hand(self) -> Folder | None:
        _check_libraries()
        if self.revision is not None:
            with suppress(InputError):
                found = folders.snapshot(self.name, self.revision)
                return found or folders.cached(folders.hub_name(self.name), self.revision)
        return Folder(Path(self.folder)) if self.folder and Path(self.folder).is_dir() else None

    @property
    def encoder(self) -> Encoder:
        """From this machine alone."""
        if "_encoder" not in vars(self):
            folder = None if self.is_object else self._at_hand()
            if folder is None:
                raise MissingEncoderError(
                    f"This needs the model's encoder, {self.description}. {self._remedy}"
                )
            encoder = _run(folder, self.name)
            self._check_same(encoder.encode([PROBE])[0], self.name)
            vars(self)["_encoder"] = encoder
        return vars(self)["_encoder"]

    @property
    def _remedy(self) -> str:
        if self.is_object:
            return "Pass it as dyadica.load(path, encoder=...), or its name as --encoder."
        if self.revision is None:
            return "Say where it is with --encoder FOLDER (encoder= for dyadica.load)."
        return (
            f"It is not on this machine: add --encoder {self.name} once to download it "
            "(encoder= for dyadica.load)."
        )
