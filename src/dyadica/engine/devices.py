"""Reaching the device that a user names, and knowing how much memory there is."""

import re
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any
from weakref import WeakValueDictionary

from dyadica.engine.matrix import Matrix
from dyadica.messages import DyadicaError

SURELY_FITS = 1 << 28
CLUSTER = "dask:"  # then a scheduler's address, or "local": a cluster passes for a device
clients: WeakValueDictionary[str, Any] = WeakValueDictionary()  # the callers' own, by address


def check_device(device: object) -> None:
    if not isinstance(device, str) or not re.fullmatch(rf"cpu|cuda(:\d+)?|{CLUSTER}.+", device):
        raise DyadicaError(f'device must be "cpu", "cuda" or "cuda:N"; got {device!r}.')


def with_client(settings: dict[str, Any]) -> dict[str, Any]:
    """Settings whose `client` (a Dask client, an address or "local") has become their `device`."""
    rest, client = (
        {name: settings[name] for name in settings.keys() - {"client"}},
        settings.get("client"),
    )
    if client is None:
        return rest
    if rest.get("device", "cpu") != "cpu":
        raise DyadicaError("A fit runs on a GPU or on a Dask cluster, not on both.")
    if isinstance(client, str):
        return rest | {"device": CLUSTER + client}
    if not hasattr(getattr(client, "scheduler", None), "address"):
        raise DyadicaError(
            f'client must be an open Dask client, an address or "local"; got {client!r}.'
        )
    clients[client.scheduler.address] = client
    return rest | {"device": CLUSTER + client.scheduler.address}


def extra(name: str) -> ModuleType:
    """The part of the engine that needs the extra "gpu" or "dask"."""
    try:
        import_module({"gpu": "array_api_compat", "dask": "distributed"}[name])
        return import_module({"gpu": "dyadica.engine.cuda", "dask": "dyadica.engine.cluster"}[name])
    except ImportError as error:
        raise DyadicaError(
            f"This needs the extra '{name}', and {error.name} is missing. Install dyadica again "
            f'with it, as in pip install ".[{name}]" or "dyadica[{name}] @ git+URL".'
        ) from None


def using(device: str) -> AbstractContextManager[None]:
    """Work on this device, with a plain message if it is absent or runs out of memory."""
    check_device(device)
    return extra("gpu").using(device) if device.startswith("cuda") else nullcontext()


def send(X: Matrix, device: str) -> Matrix:
    return extra("gpu").send(X, device) if device.startswith("cuda") else X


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
