"""Our thread pool, and the work splits that make results independent of its size."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from itertools import pairwise
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from dyadica.engine import cgroups
from dyadica.messages import check_integer

Item = TypeVar("Item")
Result = TypeVar("Result")
Span = tuple[int, int]

MAX_THREADS = 1024
MAX_SPANS = 256
SPAN_WORK = 3_000_000  # multiply-adds: enough to dwarf the hand-over between threads


class _Process:
    """What the threads of one process share; a forked child starts it afresh."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.pool = ThreadPoolExecutor(MAX_THREADS, "dyadica")  # it starts threads on demand
        self.blas_users = 0
        self.blas_limits = ExitStack()
        self.limited_blas: ThreadpoolController | None = None


_process = _Process()
_inside = threading.local()
_chosen: int | None = None
_chosen_here: ContextVar[int | None] = ContextVar("threads", default=None)


def _after_fork() -> None:
    global _process
    _process = _Process()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def set_threads(count: int | None) -> None:
    """Set how many threads dyadica uses. None restores the default: DYADICA_THREADS if it is
    set, or else the cores that this process may use. Results do not depend on the count."""
    global _chosen
    if count is not None:
        check_integer("threads", count, 1, MAX_THREADS)
    _chosen = count


@cache
def _default_threads() -> int:
    if given := os.environ.get("DYADICA_THREADS"):
        check_integer("DYADICA_THREADS", int(given) if given.isdecimal() else given, 1, MAX_THREADS)
        return int(given)
    # joblib's `cpu_count` does this too, but takes a tenth of a query's time to import.
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *cgroups.core_limits()])


def get_threads() -> int:
    """The number of threads that dyadica uses."""
    return _chosen_here.get() or _chosen or _default_threads()


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    """Use so many threads for this thread's work, and leave the process's setting alone."""
    token = _chosen_here.set(count)
    try:
        yield
    finally:
        _chosen_here.reset(token)


@lru_cache(maxsize=1)
def _loaded_blas(modules: int) -> ThreadpoolController:
    """An import may load another BLAS, as SciPy's does. So the count of modules is the key."""
    return ThreadpoolController().select(user_api="blas")


@cache
def _no_library() -> ThreadpoolController:
    return _loaded_blas(len(sys.modules)).select(user_api=[])


def _let_any_thread_limit() -> None:
    """Once a thread has set a limit, threadpoolctl ignores the others until it leaves a `with`."""
    with _no_library().limit():
        pass


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold every BLAS that is loaded to one thread, as its rounding depends on its thread count.

    The limit is process-wide, so the last user to leave lifts it.
    """
    process = _process
    with process.lock:
        blas = _loaded_blas(len(sys.modules))
        if blas is not process.limited_blas:
            limit = blas.limit(limits=1)
            process.blas_limits.callback(limit.restore_original_limits)
            _let_any_thread_limit()
            process.limited_blas = blas
        process.blas_users += 1
    try:
        yield
    finally:
        with process.lock:
            process.blas_users -= 1
            if process.blas_users == 0:
                process.blas_limits.close()
                _let_any_thread_limit()
                process.limited_blas = None


def _call(function: Callable[[Item], Result], item: Item) -> Result:
    """A thread in the midst of a long item hears of Ctrl-C when it next starts on a part of it."""
    if getattr(_inside, "interrupted", None):
        raise KeyboardInterrupt
    return function(item)


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Apply a function that releases the GIL to each item, keeping their order."""
    if len(items) < 2 or hasattr(_inside, "interrupted"):
        with serial_blas():
            return [_call(function, item) for item in items]
    results: dict[int, Result] = {}
    waiting = list(range(len(items)))[::-1]
    interrupted = list[bool]()

    def work() -> None:
        _inside.interrupted = interrupted
        try:
            while True:
                try:
                    index = waiting.pop()
                except IndexError:
                    return
                results[index] = function(items[index])
        finally:
            del _inside.interrupted
            waiting.clear()  # after an error or Ctrl-C, the other threads stop too

    with serial_blas():
        helpers = [_process.pool.submit(work) for _ in range(min(get_threads(), len(items)) - 1)]
        try:
            work()
            wait(helpers)
        except KeyboardInterrupt:
            interrupted.append(True)
            raise
        finally:
            if not all(helper.done() for helper in helpers):
                wait(helpers)
    for helper in helpers:
        helper.result()
    return [results[index] for index in range(len(items))]


def spans_by_count(rows: int, most: int) -> list[Span]:
    """Cut rows into up to so many near-equal ranges. No rows make one empty range."""
    count = max(1, min(most, rows))
    return list(pairwise(rows * part // count for part in range(count + 1)))


def spans_by_size(rows: int, most_rows: int) -> list[Span]:
    """Cut rows into near-equal ranges, an even number of them if more than one."""
    count = -(-rows // max(1, most_rows))
    return spans_by_count(rows, count + count % 2 if count > 1 else 1)


def spans_by_work(offsets: np.ndarray, work_per_entry: float) -> list[Span]:
    """Cut the rows of a ragged array into ranges that hold about equal work."""
    rows = len(offsets) - 1
    count = min(MAX_SPANS, int(int(offsets[-1]) * work_per_entry / SPAN_WORK))
    if count < 2:
        return [(0, rows)]
    cuts = np.searchsorted(offsets, np.arange(count) * int(offsets[-1]) // count)
    return list(pairwise(sorted({*cuts.tolist(), rows})))
