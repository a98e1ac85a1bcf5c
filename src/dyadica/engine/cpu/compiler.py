"""Numba's compiler, with a disk cache that cannot go stale or stop a run."""

import hashlib
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cache
from pathlib import Path

from numba import config, njit
from numba.core.base import BaseContext
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.codegen import Codegen
from numba.core.compiler import CompileResult
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target
from numba.core.types import unliteral
from numba.core.typing import Signature

from dyadica.messages import log

# No "nnan" or "ninf": kernels compare against infinity.
FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
# Without Numba's runtime a kernel cannot allocate, and counts no references: those are atomic.
OPTIONS: dict[str, object] = {"fastmath": FAST_MATH, "error_model": "numpy", "_nrt": False}
WIDE_VECTORS = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]


@cache
def _shared_source() -> str:
    """Numba notices edits to a kernel's own file only, not to the code that it inlines."""
    files = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


@cache
def _explain_delay() -> None:
    log.info(
        "Compiling kernels for this processor. It takes a few seconds, and later runs reuse them."
    )


class _CheckedFile(IndexDataCacheFile):
    """Two processes that compile at once may give one file's name to two signatures."""

    def save(self, key: Hashable, data: object) -> None:
        super().save(key, (key, self._source_stamp, data))

    def load(self, key: Hashable) -> object:
        saved = super().load(key)
        return saved[2] if saved is not None and saved[:2] == (key, self._source_stamp) else None


class _Cache(FunctionCache):
    _cache_file: IndexDataCacheFile

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        stamp = self._cache_file._source_stamp
        self._cache_file = _CheckedFile(self._cache_path, self._impl.filename_base, stamp)

    def _index_key(self, sig: Signature, codegen: Codegen) -> Hashable:
        return (*super()._index_key(sig, codegen), _shared_source(), config.BOUNDSCHECK)

    def load_overload(self, sig: Signature, target_context: BaseContext) -> CompileResult | None:
        try:
            # Numba's own method first sets up its whole compiler, which imports SciPy.
            compiled = self._load_overload(sig, target_context)
        except Exception:  # a damaged file can raise anything while it is unpickled
            compiled = None
            with suppress(OSError):
                self.flush()
        if compiled is None:
            _explain_delay()
        return compiled

    def save_overload(self, sig: Signature, data: CompileResult) -> None:
        with suppress(OSError):  # a full disk costs the next run time, nothing more
            super().save_overload(sig, data)


def kernel(function: Callable[..., object]) -> Dispatcher:
    """Compile a serial function that releases the GIL and checks no bounds."""
    compiled = njit(nogil=True, **OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable: compile in every process
        compiled._cache = _Cache(function)
    return compiled


def helper(function: Callable[..., object]) -> Dispatcher:
    """Compile a function that only kernels call."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    compiled = njit(**OPTIONS, **options)(function)
    typed = compiled.get_call_template
    # Numba would compile it again for each constant argument. Inlining folds those anyway.
    compiled.get_call_template = lambda given, named: typed(tuple(map(unliteral, given)), named)
    return compiled
