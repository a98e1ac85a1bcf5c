"""A stand-in for a CUDA card, in ordinary memory, which refuses what CUDA refuses.

Its tensors say that they are on "cuda:0". They do not turn into NumPy arrays or mix with the
host's tensors, and a kernel takes no argument that is on the host or has gaps.
"""

from contextlib import ExitStack, contextmanager, nullcontext
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from triton.runtime.interpreter import InterpretedFunction

from dyadica.engine import cpu
from dyadica.engine.cuda import sweeps
from dyadica.engine.matrix import Sparse

CARD = torch.device("cuda", 0)
FLOATS_ONLY = {"matmul", "__matmul__", "__rmatmul__", "mm", "mv", "dot", "addmm"}
FACTS = {Tensor.__len__, *(getattr(Tensor, name).__get__ for name in ("shape", "dtype", "ndim"))}


class OnCard(Tensor):
    device = CARD
    is_cuda, is_cpu = True, False

    @classmethod
    def __torch_function__(cls, function, types, arguments=(), options=None):
        return _as_cuda_would(function, arguments, dict(options or {}))

    def numpy(self, *_, **__):
        raise TypeError("can't convert cuda:0 device type tensor to numpy")

    __array__ = __dlpack__ = numpy


class _Card(TorchFunctionMode):
    """It sees the calls that have no tensor on the card yet, but name it as their device."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        return _as_cuda_would(function, arguments, dict(options or {}))


def _is_on_host(value):
    """A tensor of one number goes along as a scalar."""
    return isinstance(value, Tensor) and not isinstance(value, OnCard) and value.ndim > 0


def _leaves(values):
    for value in values:
        yield from _leaves(value) if isinstance(value, list | tuple) else [value]


def _on_card(result):
    if isinstance(result, list | tuple) and not isinstance(result, torch.Size):
        return type(result)([*map(_on_card, result)])
    return result.as_subclass(OnCard) if type(result) is Tensor else result


def _check(name, arguments, operands):
    if name in ("__getitem__", "__setitem__") and isinstance(arguments[0], OnCard):
        # Indices may come from the host, and so may the values for a plain slice.
        gathers = any(isinstance(at, Tensor | np.ndarray) for at in _leaves(arguments[1:2]))
        operands = arguments[2:] if gathers else []
    if name != "copy_" and any(map(_is_on_host, operands)):
        raise RuntimeError(f"{name}: expected all tensors to be on the same device")
    if name in FLOATS_ONLY and not arguments[0].is_floating_point():
        raise RuntimeError(f"{name} is not implemented for {arguments[0].dtype} on CUDA")


def _destination(name, arguments, options):
    """The device that a call names, if any, and its arguments with the host in place of that."""
    named = {"cpu": "cpu", "cuda": CARD}.get(name, options.get("device"))
    if name == "to" and len(arguments) > 1 and isinstance(arguments[1], str | torch.device):
        named, arguments = arguments[1], (arguments[0], "cpu", *arguments[2:])
    if options.get("device") is not None:
        options["device"] = "cpu"
    return named and torch.device(named), arguments


def _as_cuda_would(function, arguments, options):
    with torch._C.DisableTorchFunction():
        if function in FACTS:  # most calls, and the same on any device
            return function(*arguments)
        name = getattr(function, "__name__", "")
        operands = list(_leaves((*arguments, *options.values())))
        was_there = any(isinstance(each, OnCard) for each in operands)
        named, arguments = _destination(name, arguments, options)
        is_there = named.type == "cuda" if named else was_there
        if was_there:
            _check(name, arguments, operands)
        result = (Tensor.cpu if name == "cuda" else function)(*arguments, **options)
        if is_there != was_there:  # the two sides never share memory
            result = result.as_subclass(Tensor).clone()
        return _on_card(result) if is_there and name != "copy_" else result


def _in_memory(name, argument):
    """A kernel gets a bare pointer: the card cannot read the host's, and knows of no strides."""
    if isinstance(argument, np.ndarray | np.generic):
        raise TypeError(f"Unsupported type for the kernel's {name}: {type(argument)}")
    if not isinstance(argument, Tensor):
        return argument
    if not isinstance(argument, OnCard):
        raise ValueError(f"Pointer argument {name} cannot be accessed from Triton (cpu tensor?)")
    if not argument.is_contiguous():
        raise ValueError(f"The kernel's {name} has the strides {argument.stride()}")
    return argument.as_subclass(Tensor)


def _sweep(
    rows, starts, slots, columns, values, W, H, scales, floors, out, partial, scores, **rest
):
    """What the kernel of that name does, by the CPU's, with each segment as a row."""
    X, mode = Sparse(starts, columns, values, (len(rows), len(H))), rest["MODE"]
    result, score = np.empty((len(rows), rest["K"]), np.float32), 0
    if mode is sweeps.SAMPLED:
        out[:] = cpu.sampled(X, W[rows], H)
        return
    if mode is sweeps.PRODUCT:
        cpu.product(X, H, result)
    elif mode is sweeps.LINEAR:
        entry = np.array([rest[name] for name in ("d0", "d1", "c0", "c1")], np.float32)
        score = cpu.residuals(X, W[rows], H, entry, result)
    else:
        score = cpu.ratio(X, W[rows], H, scales, floors, result, rest["SCORE"])
    out[rows[slots < 0]], partial[slots[slots >= 0]] = result[slots < 0], result[slots >= 0]
    scores[:] = score / len(scores)


def _nnls(G, steps, slopes, W, passes, tolerance, **_):
    G = G.astype(np.float64)
    cpu.nnls(G, steps, (slopes + W @ G).astype(np.float32), W, passes, tolerance**0.5)


@contextmanager
def stand_in(interpreted=False):
    """Kernels run under Triton's interpreter if asked: it takes milliseconds for each row."""
    interpret, autocast = InterpretedFunction.run, torch.autocast

    def launch(kernel, *arguments, **options):
        with torch._C.DisableTorchFunction():
            named = dict(zip(kernel.arg_names, arguments, strict=True))
            named = {name: _in_memory(name, argument) for name, argument in named.items()}
            if interpreted:
                return interpret(kernel, *named.values(), **options)
            quick = {"_sweep": _sweep, "_nnls": _nnls}[kernel.__name__]
            return quick(
                **{name: a.numpy() if isinstance(a, Tensor) else a for name, a in named.items()}
            )

    torch.set_num_threads(1)  # beside other tests, its threads wait milliseconds for each other
    with ExitStack() as stack:
        for owner, name, value in (
            (InterpretedFunction, "run", launch),
            (torch.cuda, "device_count", lambda: 1),
            (torch.cuda, "device", nullcontext),
            (torch, "autocast", lambda _, **options: autocast("cpu", **options)),
        ):
            stack.enter_context(patch.object(owner, name, value))
        with _Card():
            yield
