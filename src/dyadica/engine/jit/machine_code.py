"""Running a compiled kernel without Numba, which takes longer to import than a query to answer.

The code is the very object file that Numba made, so the results have the same bits. llvmlite links
it, and ctypes calls it by Numba's convention: `status = f(&result, &exception, *fields)`.
"""

import ctypes
import os
from collections.abc import Callable, Hashable, Iterator
from functools import cache
from importlib.util import find_spec

import llvmlite
import msgspec
import numpy as np
from llvmlite import binding as llvm

from dyadica.engine.jit.cache_files import CacheFile, stamp_of
from dyadica.engine.jit.target import processor_features, shared_source

Field = tuple[str, object]  # LLVM's name for a type, and a value
C_TYPES: dict[str, type] = {
    "ptr": ctypes.c_void_p,
    "i8": ctypes.c_int8,
    "i16": ctypes.c_int16,
    "i32": ctypes.c_int32,
    "i64": ctypes.c_int64,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
}


class MachineCode(msgspec.Struct, frozen=True):
    object_file: bytes
    entry: str
    parameters: list[str]  # LLVM's types, after the two pointers
    result: str | None  # NumPy's name for the type
    unused: list[str]  # symbols that only Numba's wrappers need, which never run here


def kind_of(value: object) -> Hashable:
    """It differs wherever the type that Numba gives to an argument does."""
    if isinstance(value, np.ndarray):
        flags = value.flags
        return value.dtype.str, value.ndim, flags.c_contiguous, flags.f_contiguous, flags.writeable
    if isinstance(value, tuple):
        return type(value).__name__, *map(kind_of, value)
    return "None" if value is None else np.asarray(value).dtype.str


def fields_of(value: object) -> Iterator[Field]:
    """Numba passes an array or a tuple as its members, one by one."""
    if isinstance(value, np.ndarray):
        yield from (("ptr", None), ("ptr", None), ("i64", value.size), ("i64", value.itemsize))
        yield "ptr", value.ctypes.data
        yield from (("i64", step) for step in (*value.shape, *value.strides))
    elif isinstance(value, tuple):
        for member in value:
            yield from fields_of(member)
    elif value is None:
        yield "ptr", None
    else:
        number = np.asarray(value)
        floats = {"float32": "float", "float64": "double"}
        yield floats.get(number.dtype.name, f"i{8 * number.itemsize}"), number.item()


class Linked:
    """Machine code in this process. A call releases the GIL."""

    def __init__(self, code: MachineCode) -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        stubs = llvm.parse_assembly("".join(f'declare void @"{name}"()\n' for name in code.unused))
        machine = llvm.Target.from_default_triple().create_target_machine()
        self._engine = llvm.create_mcjit_compiler(stubs, machine)  # it owns the code's memory
        for stub in stubs.functions:
            self._engine.add_global_mapping(stub, 1)
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code.object_file))
        self._engine.finalize_object()
        types = map(C_TYPES.__getitem__, ["ptr", "ptr", *code.parameters])
        prototype = ctypes.CFUNCTYPE(ctypes.c_int32, *types)
        self._function = prototype(self._engine.get_function_address(code.entry))
        self._code = code

    def __call__(self, *arguments: object) -> object:
        result, exception = ctypes.create_string_buffer(8), ctypes.create_string_buffer(8)
        if self._function(result, exception, *(value for _, value in fields_of(arguments))) > 0:
            raise RuntimeError(f"The kernel {self._code.entry} failed.")
        kind = self._code.result
        return None if kind is None else np.frombuffer(result.raw, kind)[0].item()


@cache
def _target() -> Hashable:
    settings = sorted(each for each in os.environ.items() if each[0].startswith("NUMBA_"))
    return llvm.get_host_cpu_name(), processor_features(), tuple(settings)


@cache
def _tools() -> Hashable:
    numba = find_spec("numba")
    assert numba is not None
    return stamp_of(str(numba.origin)), llvmlite.__version__, shared_source()


class CodeFile:
    """Where one kernel's code for one kind of arguments is kept."""

    def __init__(self, function: Callable[..., object], kind: Hashable) -> None:
        source = function.__code__.co_filename
        key, sources = (source, kind, _target()), (stamp_of(source), _tools())
        self._file = CacheFile(function.__name__, key, sources, os.environ.get("NUMBA_CACHE_DIR"))

    def read(self) -> MachineCode | None:
        packed = self._file.read()
        return None if packed is None else msgspec.msgpack.decode(packed, type=MachineCode)

    def write(self, code: MachineCode) -> None:
        self._file.write(msgspec.msgpack.encode(code))
