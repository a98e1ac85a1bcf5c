"""Encoders that others run: a user's own object, or a model for sentence-transformers."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dyadica.messages import InputError, MissingEncoderError
from dyadica.text.encoders.folders import Folder
from dyadica.text.encoders.pooling import pooled

BYTES_A_TOKEN = 3  # on the low side, in any script
USUAL_TOKENS = 512


@dataclass(frozen=True)
class ForeignEncoder:
    """Most cut a long text off without a word, so they are given passages that fit."""

    model: Any

    def _passages(self, text: str) -> list[str]:
        most = BYTES_A_TOKEN * (getattr(self.model, "max_seq_length", None) or USUAL_TOKENS)
        if (size := len(text.encode())) <= most:
            return [text]
        return textwrap.wrap(text, max(1, most * len(text) // size)) or [text]

    def encode(self, texts: Sequence[str], kind: str = "document") -> np.ndarray:
        cut = list(map(self._passages, texts))
        passages = [passage for parts in cut for passage in parts]
        given = getattr(self.model, f"encode_{kind}", self.model.encode)(passages)
        try:
            vectors = np.asarray(given, np.float32)
        except (TypeError, ValueError):
            vectors = np.empty(0, np.float32)
        if vectors.ndim != 2 or len(vectors) != len(passages) or not np.isfinite(vectors).all():
            raise InputError(
                "An encoder's `encode` takes a list of texts, and must return a row of finite "
                "numbers for each."
            )
        return pooled(vectors, np.repeat(np.arange(len(cut)), list(map(len, cut))).tolist())


def by_library(folder: Folder, name: str) -> ForeignEncoder:
    if "auto_map" in folder.config:
        raise InputError(
            f"The encoder {name} needs code of its own, which dyadica never runs. If you trust "
            "it, load it in Python and pass it as embed=."
        )
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise MissingEncoderError(
            f"The encoder {name} is of a kind that only sentence-transformers runs. "
            "Install that, or choose another encoder."
        ) from None
    return ForeignEncoder(
        SentenceTransformer(
            str(folder.path),
            trust_remote_code=False,
            local_files_only=True,
            model_kwargs={"use_safetensors": True},
        )
    )
