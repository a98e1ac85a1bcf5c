"""An encoder of BERT's family as an ONNX graph, made from its published weights.

A small one runs in eight bits. Ready-made graphs of that kind scale their inputs by the largest
value in the whole batch, so a text's vector depends on its company. Here every scale is a constant
or belongs to one token:

- A normalised row of d values lies within sqrt(d), so its scale is a constant. The layer norm's
  gain and shift are folded into the weights that follow.
- The other inputs are scaled by each token's own largest value.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper

OPSET = 23
IR_VERSION = 11
RUNTIME = "com.microsoft"
# Without VNNI, x86 adds pairs of products in 16 bits, and eight-bit weights could overflow them.
WEIGHT_LEVELS = 63
# Wider models have larger outliers: eight bits keep a cosine of 0.97 there, against 0.99.
WIDEST_ROUNDED = 384
GELU_FLOOR = 0.17  # how far below 0 it goes
LEAST_GELU_PEAK = 2.0

Weights = Callable[[str], np.ndarray]


class Names(NamedTuple):
    """Of one layer's weights."""

    layer: str
    attention: tuple[str, str, str]
    mixed: str
    first_norm: str
    wide: str
    narrow: str
    second_norm: str


BERT = Names(
    "encoder.layer",
    ("attention.self.query", "attention.self.key", "attention.self.value"),
    "attention.output.dense",
    "attention.output.LayerNorm",
    "intermediate.dense",
    "output.dense",
    "output.LayerNorm",
)
NAMES = {
    "mpnet": BERT._replace(
        attention=("attention.attn.q", "attention.attn.k", "attention.attn.v"),
        mixed="attention.attn.o",
        first_norm="attention.LayerNorm",
    ),
    "distilbert": Names(
        "transformer.layer",
        ("attention.q_lin", "attention.k_lin", "attention.v_lin"),
        "attention.out_lin",
        "sa_layer_norm",
        "ffn.lin1",
        "ffn.lin2",
        "output_layer_norm",
    ),
}


class _Normalised(NamedTuple):
    values: str  # with the gain and the shift
    rounded: str  # without them, in steps
    step: np.float32
    gain: np.ndarray
    shift: np.ndarray


def _rounded(W: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Inputs x outputs in whole steps, and each output's step."""
    steps = (np.abs(W).max(axis=1) / WEIGHT_LEVELS + 1e-12).astype(np.float32)
    return np.ascontiguousarray(np.rint(W / steps[:, None]).astype(np.int8).T), steps


class _Builder:
    def __init__(self, weights: Weights, epsilon: float, rounds: bool) -> None:
        self.weights = weights
        self.epsilon = epsilon
        self.rounds = rounds
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def node(self, kind: str, *inputs: str | np.ndarray | np.generic, **settings: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"node{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], **settings))
        return output

    def _constant(self, value: np.ndarray | np.generic) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def _pair(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self.weights(f"{name}.weight"), self.weights(f"{name}.bias")

    def norm(self, x: str, name: str) -> _Normalised:
        gain, shift = self._pair(name)
        z = self.node("LayerNormalization", x, np.ones_like(gain), epsilon=self.epsilon)
        step = np.float32(np.sqrt(len(gain)) / 127)
        rounded = self.node("QuantizeLinear", z, step, np.uint8(128))
        values = self.node("Add", self.node("Mul", z, gain), shift)
        return _Normalised(values, rounded, step, gain, shift)

    def _in_floats(self, x: str, name: str) -> str:
        W, bias = self._pair(name)
        return self.node("Add", self.node("MatMul", x, np.ascontiguousarray(W.T)), bias)

    def after_norm(self, x: _Normalised, name: str) -> str:
        if not self.rounds:
            return self._in_floats(x.values, name)
        W, bias = self._pair(name)
        whole, steps = _rounded(W * x.gain)
        bias = bias + (W * x.shift).sum(axis=1)
        inputs = x.rounded, whole, x.step, steps, np.uint8(128), "", bias
        return self.node("MatMulIntegerToFloat", *inputs, domain=RUNTIME)

    def _by_token(self, x: str, peak: str, below: float, name: str) -> str:
        """A linear layer for rows that lie between -below x peak and peak."""
        if not self.rounds:
            return self._in_floats(x, name)
        W, bias = self._pair(name)
        whole, steps = _rounded(W)
        zero = np.uint8(np.ceil(254 * below / (1 + below)))
        step = np.float32(1 / (254 - int(zero)))
        scaled = self.node("Mul", x, self.node("Reciprocal", peak))
        rounded = self.node("QuantizeLinear", scaled, step, zero)
        y = self.node("MatMulIntegerToFloat", rounded, whole, step, steps, zero, domain=RUNTIME)
        return self.node("Add", self.node("Mul", y, peak), bias)

    def _peak(self, x: str, least: float) -> str:
        return self.node("Max", self.node("ReduceMax", x, np.array([-1])), np.float32(least))

    def layer(
        self, x: _Normalised, prefix: str, names: Names, heads: int, *bias: str
    ) -> _Normalised:
        parts = [self.after_norm(x, prefix + name) for name in names.attention]
        read = self.node("Attention", *parts, *bias, q_num_heads=heads, kv_num_heads=heads)
        peak = self._peak(self.node("Abs", read), 1e-6)
        mixed = self._by_token(read, peak, 1.0, prefix + names.mixed)
        x = self.norm(self.node("Add", mixed, x.values), prefix + names.first_norm)
        wide = self.node("Gelu", self.after_norm(x, prefix + names.wide))
        peak = self._peak(wide, LEAST_GELU_PEAK)
        narrow = self._by_token(wide, peak, GELU_FLOOR / LEAST_GELU_PEAK, prefix + names.narrow)
        return self.norm(self.node("Add", narrow, x.values), prefix + names.second_norm)


def graph_of(weights: Weights, config: dict[str, Any]) -> bytes:
    """From "x", texts x tokens x d with no padding, to the same. MPNet also takes a "bias"."""
    family = config["model_type"]
    names = NAMES.get(family, BERT)
    inputs = ["x", "bias"] if family == "mpnet" else ["x"]
    heads = config.get("num_attention_heads") or config["n_heads"]
    rounds = len(weights("embeddings.LayerNorm.bias")) <= WIDEST_ROUNDED
    builder = _Builder(weights, config.get("layer_norm_eps", 1e-12), rounds)
    x = builder.norm("x", "embeddings.LayerNorm")
    for layer in range(config.get("num_hidden_layers") or config["n_layers"]):
        x = builder.layer(x, f"{names.layer}.{layer}.", names, heads, *inputs[1:])

    def described(name: str) -> Any:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, None)

    graph = helper.make_graph(
        builder.nodes,
        "encoder",
        list(map(described, inputs)),
        [described(x.values)],
        builder.constants,
    )
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(RUNTIME, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION).SerializeToString()


def distance_buckets(tokens: int, buckets: int) -> np.ndarray:
    """MPNet's class for each pair of places: exact when near, and by the logarithm up to 128."""
    apart = np.subtract.outer(np.arange(tokens), np.arange(tokens))
    half = buckets // 2
    exact = half // 2
    distance = np.abs(apart)
    steps = np.log(np.maximum(distance, 1).astype(np.float32) / exact) / np.float32(
        np.log(128 / exact)
    )
    far = np.minimum(exact + (steps * (half - exact)).astype(int), half - 1)
    return (apart < 0) * half + np.where(distance < exact, distance, far)
