"""Reaching the device that a user names, and knowing how much memory there is."""

import os
import re
import sys
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias

from dyadica.engine import cgroups
from dyadica.engine.matrix import Matrix
from dyadica.messages import DyadicaError, InputError, LimitError, missing_extra

if TYPE_CHECKING:
    from distributed import Client

SURELY_FITS = 1 << 28


@dataclass(frozen=True)
class Cluster:
    """A Dask cluster: its scheduler's address or "local", and any client that the caller gave."""

    address: str
    client: "Client | None" = field(default=None, compare=False, repr=False)

    def __reduce__(self) -> tuple[type["Cluster"], tuple[str]]:
        return Cluster, (self.address,)  # a client belongs to one process


Device: TypeAlias = str | Cluster  # where a fit runs: "cpu", "cuda", "cuda:N" or a cluster


def check_device(device: object) -> None:
    named = isinstance(device, str) and re.fullmatch(r"cpu|cuda(:\d+)?", device)
    if not (named or isinstance(device, Cluster)):
        raise InputError(f'device must be "cpu", "cuda" or "cuda:N"; got {device!r}.')


def is_gpu(device: Device) -> bool:
    return isinstance(device, str) and device.startswith("cuda")


def cluster_of(client: "Client | str") -> Cluster:
    """From a Dask client, an address or "local"."""
    if (address := address_of(client)) is None:
        raise InputError(
            f'client must be an open Dask client, an address or "local"; got {client!r}.'
        )
    return Cluster(address, None if isinstance(client, str) else client)


def address_of(client: object) -> str | None:
    """What can be kept of a `client` setting in another process. A closed client has no address."""
    if client is None or isinstance(client, str):
        return client
    return getattr(getattr(client, "scheduler", None), "address", None)


def with_client(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A user's settings, with any `client` as their `device`."""
    rest = {name: value for name, value in settings.items() if name != "client"}
    if settings.get("client") is None:
        return rest
    if rest.get("device", "cpu") != "cpu":
        raise InputError("A fit runs on a GPU or on a Dask cluster, not on both.")
    return rest | {"device": cluster_of(settings["client"])}


def import_extra(name: str) -> ModuleType:
    """The part of the engine that needs the extra "gpu" or "dask"."""
    try:
        import_module({"gpu": "array_api_compat", "dask": "distributed"}[name])
        return import_module(
            {"gpu": "dyadica.engine.cuda", "dask": "dyadica.engine.distributed.workers"}[name]
        )
    except ImportError as error:
        if name == "gpu" and sys.platform != "linux":
            raise DyadicaError(
                "The GPU needs Triton, which runs on Linux only. On Windows, use WSL 2."
            ) from None
        raise missing_extra(name, error.name) from None


def using(device: Device) -> AbstractContextManager[None]:
    """Work on this device, with a plain message if it is absent or runs out of memory."""
    check_device(device)
    return import_extra("gpu").using(device) if is_gpu(device) else nullcontext()


def send(X: Matrix, device: Device) -> Matrix:
    return import_extra("gpu").send(X, device) if is_gpu(device) else X


def _slurm_memory() -> int:
    """What the job was granted on this node, or 0. Not every site enforces it by a cgroup."""

    def number(name: str) -> int:
        value = os.environ.get(f"SLURM_{name}", "")
        return int(value) if value.isdecimal() else 0

    return (number("MEM_PER_NODE") or number("MEM_PER_CPU") * number("CPUS_ON_NODE")) << 20


@cache
def memory_limit() -> int:
    """The machine's memory, or the container's, the job's or the process's share if less."""
    import psutil

    limits = [psutil.virtual_memory().total, _slurm_memory(), *cgroups.memory_limits()]
    with suppress(AttributeError):  # not every system has such limits
        for resource in psutil.RLIMIT_AS, psutil.RLIMIT_DATA:
            limits.append(psutil.Process().rlimit(resource)[0])
    return min(limit for limit in limits if limit > 0)


def check_memory(needed: int, what: str) -> None:
    """Refuse at once what could only end with the process being killed."""
    if needed > SURELY_FITS and needed > memory_limit():
        raise LimitError(
            f"{what} needs about {needed / 2**30:,.1f} GiB of memory, and there is "
            f"{memory_limit() / 2**30:,.1f} GiB."
        )
