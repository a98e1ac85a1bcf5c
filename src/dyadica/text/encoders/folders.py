"""The files of a pretrained encoder: what they say, and how they get here from the hub.

Only settings and weights are ever fetched or read, and never code.
"""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from dyadica.messages import InputError, MissingEncoderError, log

SETTINGS = ["*.json"]
WEIGHTS = "model.safetensors"
# In order of preference. The last is often all there is, and its rounding depends on the batch.
GRAPHS = ("onnx/model.onnx", "model.onnx", "onnx/model_quantized.onnx", "model_quantized.onnx")
FOR_LIBRARY = ["*.safetensors", "*.txt", "*.model"]
FAMILIES = ("bert", "roberta", "xlm-roberta", "distilbert", "mpnet")
PLAIN_MODULES = ("Transformer", "Pooling", "Normalize")
USUAL_OWNER = "sentence-transformers"
MOST_TOKENS = 512

Runner = Literal["weights", "graph", "library"]


@dataclass(frozen=True)
class Folder:
    """In the layout of sentence-transformers, or of transformers alone."""

    path: Path

    def _settings(self, name: str) -> Any:
        try:
            return json.loads((self.path / name).read_bytes())
        except FileNotFoundError:
            return {}
        except ValueError:
            raise InputError(f"{self.path / name} is damaged: it is not JSON.") from None

    @cached_property
    def config(self) -> dict[str, Any]:
        return self._settings("config.json")

    @cached_property
    def pooling(self) -> str:
        settings = self._settings("1_Pooling/config.json")
        flags = [name for name in settings if name.startswith("pooling_mode_") and settings[name]]
        named = "+".join(flag.split("_")[2] for flag in flags)
        return str(settings.get("pooling_mode") or named or "mean")

    @property
    def most_tokens(self) -> int:
        """In one passage: as many as it was trained on."""
        limits = (
            self._settings("sentence_bert_config.json").get("max_seq_length"),
            self._settings("tokenizer_config.json").get("model_max_length"),
            self.config.get("max_position_embeddings"),
        )
        return int(min([MOST_TOKENS, *filter(None, limits)]))

    @property
    def lowers_case(self) -> bool:
        return bool(self._settings("sentence_bert_config.json").get("do_lower_case"))

    @property
    def prompts(self) -> dict[str, str]:
        """What goes before a "query" or a "document", for an encoder that was trained so."""
        return self._settings("config_sentence_transformers.json").get("prompts") or {}

    @cached_property
    def files(self) -> list[str]:
        return [each.relative_to(self.path).as_posix() for each in self.path.rglob("*")]

    def plan(self, files: list[str]) -> tuple[Runner, list[str]]:
        """How to run an encoder that has these files, and which of them that needs."""
        modules = [str(each.get("type")) for each in self._settings("modules.json")]
        is_plain = all(name.endswith(PLAIN_MODULES) for name in modules)
        if is_plain and self.pooling in ("mean", "cls") and "tokenizer.json" in files:
            config = self.config
            is_usual = (
                config.get("model_type") in FAMILIES
                and config.get("hidden_act", config.get("activation")) == "gelu"
                and config.get("position_embedding_type", "absolute") == "absolute"
                and config.get("dtype", config.get("torch_dtype")) != "bfloat16"
                and "auto_map" not in config
            )
            if is_usual and WEIGHTS in files:
                return "weights", [WEIGHTS]
            for graph in GRAPHS:
                if graph in files:
                    return "graph", [graph, f"{graph}_data"]
        return "library", FOR_LIBRARY

    @property
    def has_weights(self) -> bool:
        return any(name.endswith((".safetensors", *GRAPHS)) for name in self.files)


def hub_name(name: str) -> str:
    from huggingface_hub.utils import validate_repo_id

    try:
        validate_repo_id(name)
    except ValueError:
        raise InputError(f"The encoder {name!r} is no folder, and no name on the hub.") from None
    return name if "/" in name else f"{USUAL_OWNER}/{name}"


def cached(name: str, revision: str | None) -> Folder | None:
    """What an earlier download left. This asks nothing of the network."""
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(name, "config.json", revision=revision)
    folder = Folder(Path(config).parent) if isinstance(config, str) else None
    return folder if folder is not None and folder.has_weights else None


def snapshot(name: str, revision: str) -> Folder | None:
    """As `cached`, by the cache's documented layout: the hub's client is slow to import."""
    from huggingface_hub.constants import HF_HUB_CACHE

    if not re.fullmatch(r"[\w.-]+/[\w.-]+", name):
        return None
    folder = Folder(Path(HF_HUB_CACHE, f"models--{name.replace('/', '--')}", "snapshots", revision))
    return folder if folder.has_weights and folder.config else None


def downloaded(name: str, revision: str | None) -> Folder:
    import huggingface_hub as hub

    at_hand = cached(name, revision)
    # Another library may have fetched the weights without the settings of their pooling.
    if at_hand is not None and "modules.json" in at_hand.files:
        return at_hand
    try:
        # Unlike a listing of files, this does not try again for half a minute.
        files = [each.rfilename for each in hub.model_info(name, revision=revision).siblings or ()]
        if at_hand is None:
            log.warning(f"Downloading the encoder {name}. It is kept for later runs.")
        with hub.utils.disable_progress_bars():
            path = hub.snapshot_download(name, revision=revision, allow_patterns=SETTINGS)
        weights = Folder(Path(path)).plan(files)[1]
        hub.snapshot_download(name, revision=Path(path).name, allow_patterns=weights)
    except Exception as error:  # the hub's errors and its HTTP client's have no common base
        if at_hand is not None:
            return at_hand
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = "the hub cannot be reached"
        if status in (401, 403, 404):
            cause = "there is no such folder, and the hub has no such model or keeps it private"
        raise MissingEncoderError(
            f"Cannot download the encoder {name}: {cause}. "
            "To work offline, copy an encoder's folder here and give that as --encoder."
        ) from error
    return Folder(Path(path))
