"""Numba's compiler, with a disk cache that cannot go stale or stop a run."""

import re
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cache

from llvmlite import binding as llvm
from numba import config, njit, typeof, types
from numba.core.base import BaseContext
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.codegen import Codegen
from numba.core.compiler import CompileResult
from numba.core.dispatcher import Dispatcher
from numba.core.types import unliteral
from numba.core.typing import Signature

from dyadica.engine.jit.machine_code import C_TYPES, MachineCode, fields_of
from dyadica.engine.jit.target import shared_source
from dyadica.messages import log

# No "nnan" or "ninf": kernels compare against infinity.
FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
# Without Numba's runtime a kernel cannot allocate, and counts no references: those are atomic.
OPTIONS: dict[str, object] = {"fastmath": FAST_MATH, "error_model": "numpy", "_nrt": False}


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
        return (*super()._index_key(sig, codegen), shared_source(), config.BOUNDSCHECK)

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

    def library(self, sig: Signature, codegen: Codegen) -> tuple[str, bytes, bytes] | None:
        """The entry's name, the object file and its bitcode. Numba lets go of the second.

        Another process may have saved them since this one compiled, under a name of its own.
        """
        with suppress(Exception):  # as above, or it could not be saved
            (_, _, parts), described, *_ = self._cache_file.load(self._index_key(sig, codegen))
            return described.llvm_func_name, *parts
        return None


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


def _reached(module: llvm.ModuleRef, entry: str) -> set[str]:
    """The symbols that a function uses, itself or through others."""
    functions = {each.name: each for each in module.functions}
    reached, waiting = {entry}, [entry]
    while waiting:
        named = set(re.findall(r'@"?([\w.$]+)', str(functions[waiting.pop()]))) - reached
        reached |= named
        waiting += named & functions.keys()
    return reached


def machine_code(dispatcher: Dispatcher, arguments: tuple[object, ...]) -> MachineCode | None:
    """A kernel's code for such arguments, unless it needs Numba at hand to run."""
    given = tuple(map(typeof, arguments))
    dispatcher.compile(given)
    compiled, store = dispatcher.overloads[given], dispatcher._cache
    library = isinstance(store, _Cache) and store.library(given, dispatcher.targetctx.codegen())
    result = unliteral(compiled.signature.return_type)
    if not library or not isinstance(result, types.NoneType | types.Integer | types.Float):
        return None
    entry, object_file, bitcode = library
    module = llvm.parse_bitcode(bitcode)  # a context of its own might be collected before it
    symbols = (*module.functions, *module.global_variables)
    outside = {s.name for s in symbols if s.is_declaration and not s.name.startswith("llvm.")}
    parameters = [str(each.type) for each in module.get_function(entry).arguments][2:]
    is_as_expected = parameters == [kind for kind, _ in fields_of(arguments)]
    if outside & _reached(module, entry) or not (
        is_as_expected and C_TYPES.keys() >= {*parameters}
    ):
        return None
    returned = None if result == types.none else result.name
    return MachineCode(object_file, entry, parameters, returned, sorted(outside))
