"""Running an encoder's folder in ONNX Runtime."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import tokenizers

from dyadica.engine.jit.cache_files import CacheFile, stamp_of
from dyadica.engine.threads import parallel_map, spans_by_count
from dyadica.text.encoders.folders import Folder
from dyadica.text.encoders.pooling import pooled

BATCH_TOKENS = 384  # so that a layer's values stay in the cache
LARGEST_KEPT = 1 << 26  # bytes of a graph
Network = Callable[[np.ndarray], np.ndarray]  # from texts x tokens, to a vector for each token


def _session(graph: bytes | Path, fuse: bool) -> Any:
    """Of one thread: batches run side by side in ours, so their count changes no result."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    if not fuse:  # the fused sum and layer norm takes five times as long as its parts
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    onnxruntime.disable_telemetry_events()
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _graph(path: Path, weights: Callable[[str], np.ndarray], config: dict[str, Any]) -> bytes:
    """It is kept, since building it, and importing onnx for that, take most of a query's time."""
    sources = stamp_of(path), stamp_of(Path(__file__).with_name("network.py")), repr(config)
    file = CacheFile("encoder", str(path), sources)
    if (graph := file.read()) is None:
        from dyadica.text.encoders.network import graph_of

        if len(graph := graph_of(weights, config)) <= LARGEST_KEPT:
            file.write(graph)
    return graph


class _FromWeights:
    def __init__(self, path: Path, config: dict[str, Any]) -> None:
        from safetensors import safe_open

        self._file = safe_open(path, "numpy")
        names = self._file.keys()
        table = next(name for name in names if name.endswith("embeddings.word_embeddings.weight"))
        self._prefix = table.removesuffix("embeddings.word_embeddings.weight")
        # The table of tokens is most of a multilingual model, so it stays in the file.
        self._table = self._file.get_slice(table)
        self._session = _session(_graph(path, self._weights, config), fuse=False)

        counts_from_padding = config["model_type"] not in ("bert", "distilbert")
        first = config["pad_token_id"] + 1 if counts_from_padding else 0
        self._places = self._weights("embeddings.position_embeddings.weight")[first:]
        if f"{self._prefix}embeddings.token_type_embeddings.weight" in names:
            self._places += self._weights("embeddings.token_type_embeddings.weight")[0]
        self._bias = None
        if config["model_type"] == "mpnet":
            from dyadica.text.encoders import network

            by_bucket = self._weights("encoder.relative_attention_bias.weight")
            self._bias = by_bucket.T[:, network.distance_buckets(len(self._places), len(by_bucket))]

    def _weights(self, name: str) -> np.ndarray:
        return self._file.get_tensor(self._prefix + name).astype(np.float32)

    def __call__(self, ids: np.ndarray) -> np.ndarray:
        tokens = ids.shape[1]
        used, places = np.unique(ids, return_inverse=True)
        rows = np.concatenate([self._table[token : token + 1] for token in used.tolist()])
        given = {"x": rows[places.reshape(ids.shape)] + self._places[:tokens]}
        if self._bias is not None:
            given["bias"] = np.ascontiguousarray(self._bias[None, :, :tokens, :tokens])
        return self._session.run(None, given)[0]


def _run_graph(session: Any, ids: np.ndarray) -> np.ndarray:
    offered = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    return session.run(None, {each.name: offered[each.name] for each in session.get_inputs()})[0]


def _tokenizer(path: Path) -> Any:
    tokenizer: Any = tokenizers.Tokenizer.from_file(str(path))
    if hasattr(tokenizer, "compile"):
        tokenizer.padding = None
        tokenizer.truncation = None
        return tokenizer.compile()
    # transformers keeps tokenizers below version 1.
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


class OnnxEncoder:
    """A text that is too long is cut into equal passages, and gets the mean of their vectors."""

    def __init__(self, folder: Folder) -> None:
        runner, (name, *_) = folder.plan(folder.files)
        path = folder.path / name
        self._network: Network
        self._batch_tokens = BATCH_TOKENS
        if runner == "weights":
            self._network = _FromWeights(path, folder.config)
        else:
            self._network = partial(_run_graph, _session(path, fuse=True))
            if b"DynamicQuantize" in path.read_bytes():  # it scales by the whole batch
                self._batch_tokens = 1
        self._tokenizer = _tokenizer(folder.path / "tokenizer.json")
        self._takes_first = folder.pooling == "cls"
        self._lowers_case = folder.lowers_case

        marked = self._tokenizer.encode("a").ids
        bare = self._ids(["a"])[0]
        start = marked.index(bare[0])
        self._opening = marked[:start]
        self._closing = marked[start + len(bare) :]
        self._most_tokens = folder.most_tokens - len(marked) + len(bare)
        self._prompts = {kind: self._ids([text])[0] for kind, text in folder.prompts.items()}

    def _ids(self, texts: Sequence[str]) -> list[list[int]]:
        texts = list(map(str.lower, texts) if self._lowers_case else texts)
        return [each.ids for each in self._tokenizer.encode_batch(texts, add_special_tokens=False)]

    def _vectors(self, passages: list[list[int]]) -> np.ndarray:
        """A batch holds passages of one length, and so needs no padding."""
        lengths = np.array(list(map(len, passages)))
        order = np.argsort(-lengths, kind="stable")
        edges = np.flatnonzero(np.diff(lengths[order], prepend=0, append=0))
        batches = []
        for first, last in pairwise(edges.tolist()):
            count = -(-(last - first) * int(lengths[order[first]]) // self._batch_tokens)
            batches += [
                order[first + a : first + b] for a, b in spans_by_count(last - first, count)
            ]

        def run(batch: np.ndarray) -> np.ndarray:
            tokens = self._network(np.array([passages[row] for row in batch], np.int64))
            return tokens[:, 0].copy() if self._takes_first else tokens.sum(axis=1)

        return np.concatenate(parallel_map(run, batches))[np.argsort(order)]

    def encode(self, texts: Sequence[str], kind: str = "document") -> np.ndarray:
        opening = self._opening + self._prompts.get(kind, [])
        most = self._most_tokens - len(self._prompts.get(kind, []))
        passages = []
        owners = []
        for owner, ids in enumerate(self._ids(texts)):
            for first, last in spans_by_count(len(ids), -(-len(ids) // most)):
                passages.append(opening + ids[first:last] + self._closing)
                owners.append(owner)
        return pooled(self._vectors(passages), owners)
