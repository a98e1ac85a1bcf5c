"""A kernel that runs without Numba is the kernel that Numba made."""

import numpy as np
import pytest

from dyadica.engine.cpu.compiler import kernel
from dyadica.engine.jit import avoiding_numba
from dyadica.engine.jit.cache_files import CacheFile
from dyadica.engine.jit.machine_code import Linked


def weighted_sum(pair, scale, skipped, negates, out):
    rows, (offset, step) = pair
    for i in range(len(rows)):
        out[i] = scale * rows[i, 1] + offset + step * i
    if skipped is not None:
        out[skipped] = 0
    return -out[0] if negates else out[0]


def printing(values):
    print(len(values))


@pytest.fixture(autouse=True)
def _own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def later(function, *arguments):
    """As in a second process: the result, and what gave it."""
    with avoiding_numba():
        kernel(function)(*arguments)
        result = (again := kernel(function))(*arguments)
    return result, *again._by_kind.values()


def test_every_kind_of_argument_arrives():
    rows, out = np.arange(24, dtype=np.int16).reshape(6, 4)[::-2, 1:], np.zeros(3)
    result, runner = later(
        weighted_sum, (rows, (-7, np.uint8(200))), np.float32(0.5), None, True, out
    )
    assert isinstance(runner, Linked)
    assert (result, out.tolist()) == (-4, [4, 200, 396])


def test_a_kernel_that_needs_python_stays_with_numba(capfd):
    assert not isinstance(later(printing, np.zeros(3))[1], Linked)
    assert capfd.readouterr().out == "3\n3\n"


def test_a_stale_or_damaged_file_reads_as_none(tmp_path):
    (file := CacheFile("a", "key", "sources")).write(b"code")
    assert (file.read(), CacheFile("a", "key", "later sources").read()) == (b"code", None)
    (path,) = tmp_path.rglob("a-*")
    path.write_bytes(path.read_bytes()[:-1])
    assert file.read() is None
    CacheFile("a", "key", "sources", str(path)).write(b"no folder can be made there")


def _double(values):
    for at in range(len(values)):
        values[at] *= 2


def test_code_that_another_process_has_saved_meanwhile_is_linked_by_its_own_name():
    from dyadica.engine.jit import dispatchers
    from dyadica.engine.jit.machine_code import Linked

    values, ours, theirs = np.ones(3), dispatchers.kernel(_double), dispatchers.kernel(_double)
    for each in ours, theirs:
        each._cache.flush()
        each(values)
    names = {each.overloads[each.signatures[0]].fndesc.llvm_func_name for each in (ours, theirs)}
    assert len(names) == 2
    Linked(dispatchers.machine_code(ours, (values,)))(values)
    assert values.tolist() == [8, 8, 8]
