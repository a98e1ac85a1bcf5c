"""Kernels, which meet Numba only when they are first called."""

import threading
from collections.abc import Callable, Hashable
from functools import update_wrapper
from pkgutil import resolve_name
from typing import Any

from dyadica.engine import jit
from dyadica.engine.jit.target import processor_features

WIDE_VECTORS = "+avx512f" in processor_features()
_compiling = threading.RLock()


class StandIn:
    """A global name in kernels' source, for an object that takes Numba to make."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make
        self._real = None

    @property
    def real(self) -> Any:
        if self._real is None:
            with _compiling:  # a pool's threads all come at once, and must not each compile it
                self._real = self._make() if self._real is None else self._real
        return self._real


def _with_real_names(function: Callable[..., object]) -> Callable[..., object]:
    names = function.__globals__
    for name in function.__code__.co_names:
        if isinstance(names.get(name), StandIn):
            names[name] = names[name].real
    return function


def _dispatcher(maker: str, function: Callable[..., object]) -> Any:
    return resolve_name(f"dyadica.engine.jit.dispatchers:{maker}")(_with_real_names(function))


class Kernel(StandIn):
    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(lambda: _dispatcher("kernel", function))
        update_wrapper(self, function)
        self.py_func = function
        self._by_kind: dict[Hashable, Callable[..., object]] = {}

    def _load(self, kind: Hashable, arguments: tuple[object, ...]) -> Callable[..., object]:
        from dyadica.engine.jit.machine_code import CodeFile, Linked

        file = CodeFile(self.py_func, kind)
        if (code := file.read()) is not None:
            return Linked(code)
        from dyadica.engine.jit.dispatchers import machine_code

        if (code := machine_code(self.real, arguments)) is not None:
            file.write(code)
        return self.real

    def __call__(self, *arguments: object) -> Any:
        if not jit.avoids_numba:
            return self.real(*arguments)
        from dyadica.engine.jit.machine_code import kind_of

        if (kind := kind_of(arguments)) not in self._by_kind:
            with _compiling:
                if kind not in self._by_kind:
                    self._by_kind[kind] = self._load(kind, arguments)
        return self._by_kind[kind](*arguments)


def kernel(function: Callable[..., object]) -> Kernel:
    """A serial function that releases the GIL and checks no bounds."""
    return Kernel(function)


def helper(function: Callable[..., object]) -> Any:
    """A function that only kernels call."""
    return StandIn(lambda: _dispatcher("helper", function))


def imported(name: str) -> Any:
    """An intrinsic, as "module:name"."""
    return StandIn(lambda: resolve_name(name))
