"""Timing, memory and reporting, the same for every side."""

import ctypes
import gc
import re
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import mean, median
from types import SimpleNamespace

import numpy as np
from threadpoolctl import threadpool_limits

import dyadica
from dyadica.models.fitting import Solver

WORKLOADS = {}
# Each library's own switch, which it reads as it loads.
WITHOUT_AVX512 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "FAISS_SIMD_LEVEL": "AVX2",
    "TOMOTOPY_ISA": "avx2",
}
settings = SimpleNamespace(seeds=3, threads=None, peers=True, patience=8)


def workload(name, *cases):
    """Register a function. With cases, it is registered for each, as NAME-CASE."""

    def register(function, *fixed):
        for case in cases:
            WORKLOADS[f"{name}-{case}"] = function, (*fixed, case)
        if not cases:
            WORKLOADS[name] = function, fixed
        return function

    return register


def configure(seeds, threads, peers, patience):
    settings.patience = patience
    dyadica.set_threads(threads)
    settings.seeds, settings.threads, settings.peers = seeds, dyadica.get_threads(), peers
    threadpool_limits(settings.threads)
    print(f"{settings.threads} threads; medians of times and means of quality over {seeds} seeds")


def _megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(function, *arguments):
    """The result, the seconds, and the peak megabytes over the size before (NaN off Linux)."""
    gc.collect()
    before = None
    with suppress(OSError, AttributeError):
        ctypes.CDLL(None).malloc_trim(0)  # so that freed memory cannot hide new use
        Path("/proc/self/clear_refs").write_text("5")
        before = _megabytes("VmRSS")
    start = time.perf_counter()
    result = function(*arguments)
    seconds = time.perf_counter() - start
    return result, seconds, float("nan") if before is None else _megabytes("VmHWM") - before


def report(label, text):
    print(f"  {label:26}{text}", flush=True)


def compare(ours, peers=None, quality=None, *, label="dyadica"):
    """Run each side, a function of the seed, in turn. `quality` scores a result as a dict.

    Ours first runs once untimed, to load its kernels. A side that takes longer than our
    patience runs for one seed only, and is marked. Returns each side's median time and last result.
    """
    ours(0)
    sides = {label: ours} | ((peers or {}) if settings.peers else {})
    runs, last = {name: [] for name in sides}, {}
    for seed in range(settings.seeds):
        for name, side in sides.items():
            if seed == 0 or runs[name][0][0] < settings.patience:
                last.pop(name, None)
                last[name], seconds, memory = measure(side, seed)
                runs[name].append((seconds, memory, quality(last[name]) if quality else {}))
    times = {name: median(run[0] for run in own) for name, own in runs.items()}
    for name, own in runs.items():
        scores = "  ".join(f"{key} {mean(run[2][key] for run in own):.6g}" for key in own[0][2])
        ratio = "" if name == label else f"{times[name] / times[label]:.1f}x"
        memory, once = max(run[1] for run in own), "†" if len(own) < settings.seeds else " "
        report(name, f"{times[name]:9.3f} s{once}{ratio:>8} {memory:7.0f} MB  {scores}")
    return SimpleNamespace(times=times, last=last)


def latency(label, function, arguments):
    """Report the median milliseconds of a query over many arguments."""
    function(arguments[0])
    times = []
    for argument in arguments:
        start = time.perf_counter()
        function(argument)
        times.append(time.perf_counter() - start)
    report(label, f"{1000 * median(times):9.2f} ms")


@contextmanager
def at_each_iteration(function, names=None):
    """Yields a list that gets the function's result after each iteration of these solvers."""
    results, judge = [], Solver._converged

    def judged(self, losses):
        if names is None or self.name in names:
            results.append(function())
        return judge(self, losses)

    Solver._converged = judged
    try:
        yield results
    finally:
        Solver._converged = judge


def iteration_seconds(fit, names=None):
    """The median time of an iteration of the last run that `fit` makes, of these solvers."""
    with at_each_iteration(time.perf_counter, names) as ends:
        fit()
    return median(np.diff(ends)[-3:])


def median_seconds(function, repeats=15):
    function()
    starts = [time.perf_counter(), *((function(), time.perf_counter())[1] for _ in range(repeats))]
    return median(np.diff(starts))


def run_command(*arguments, env=None):
    """Run the command line in a process of its own, and return the seconds that it took."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "dyadica", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True, env=env)
    return time.perf_counter() - start


def time_command(label, *arguments):
    run_command(*arguments)
    report(label, f"{median(run_command(*arguments) for _ in range(settings.seeds)):9.3f} s")
