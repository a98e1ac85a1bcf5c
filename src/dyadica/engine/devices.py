"""Reaching the device that a user names, and knowing how much memory there is."""

import re
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

from dyadica.engine.matrix import Matrix
from dyadica.messages import DyadicaError

SURELY_FITS = 1 << 28


def check_device(device: object) -> None:
    if not isinstance(device, str) or not re.fullmatch(r"cpu|cuda(:\d+)?", device):
        raise DyadicaError(f'device must be "cpu", "cuda" or "cuda:N"; got {device!r}.')


def _cuda() -> ModuleType:
    try:
        import_module("array_api_compat")
        return import_module("dyadica.engine.cuda")
    except ImportError as error:
        raise DyadicaError(
            f"A GPU needs the extra 'gpu', and {error.name} is missing. Install it: "
            'pip install ".[gpu]" in the dyadica checkout.'
        ) from None


def using(device: str) -> AbstractContextManager[None]:
    """Work on this device, with a plain message if it is absent or runs out of memory."""
    check_device(device)
    return nullcontext() if device == "cpu" else _cuda().using(device)


def send(X: Matrix, device: str) -> Matrix:
    return X if device == "cpu" else _cuda().send(X, device)


@cache
def memory_limit() -> int:
    """The machine's memory, or the container's or the process's share if that is less."""
    import psutil

    limits = [psutil.virtual_memory().total]
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    with suppress(AttributeError):  # not every system has such limits
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)


def check_memory(needed: int, what: str) -> None:
    """Refuse at once what could only end with the process being killed."""
    if needed > SURELY_FITS and needed > memory_limit():
        raise DyadicaError(
            f"{what} needs about {needed / 2**30:,.1f} GiB of memory, and there is "
            f"{memory_limit() / 2**30:,.1f} GiB."
        )
