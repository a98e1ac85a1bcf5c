"""Putting work, and a matrix's blocks, where the user asked for them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import Protocol, TypeVar

from dyadica.engine.blocks import Blocks, block_count
from dyadica.engine.devices import Cluster, Device, import_extra, send
from dyadica.engine.distributed.disk import DiskStore, write_groups
from dyadica.engine.distributed.shards import BlockStores, RemoteBlocks, Shards
from dyadica.engine.matrix import Matrix
from dyadica.messages import InputError

Group = TypeVar("Group", covariant=True)
Item = TypeVar("Item")
Part = TypeVar("Part")
Result = TypeVar("Result")


def run_on_blocks(
    X: Matrix | Shards, device: Device, k: int, job: Callable[[Blocks], Result], count: int | None
) -> Result:
    """Run a job on blocks in memory, on a GPU, on a cluster or on disk.

    They are cut to suit k factors, and not at all for k = 0. In memory, a `count` overrules that.
    """
    if isinstance(device, Cluster):
        cluster = import_extra("dask")

        def attempt(stores: BlockStores) -> Result:
            shards = X if isinstance(X, Shards) else cluster.shards_of(X, device)
            return job(RemoteBlocks.of(shards, stores, k))

        return cluster.with_team(device, attempt)
    if not isinstance(X, Shards):
        X = send(X, device)
        return job(Blocks(X, count or block_count(X, k)))
    if device != "cpu":
        raise InputError("A GPU needs the whole matrix in memory.")
    with TemporaryFile(dir=X.folder) as file:
        return job(RemoteBlocks.of(X, DiskStore(file), k))


def workers_for(device: Device) -> int:
    return import_extra("dask").count_workers(device) if isinstance(device, Cluster) else 1


def map_on(
    device: Device, function: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    """The function of each item in turn, worked out here or by a cluster's workers."""
    if isinstance(device, Cluster):
        return import_extra("dask").map_on_workers(device, function, items)
    return map(function, items)


class Groups(Protocol[Group]):
    """Objects that lie on disk or in workers."""

    @property
    def loaders(self) -> Sequence[Callable[[], Group]]: ...

    def map(self, function: Callable[[Group], Result]) -> Iterator[Result]: ...


@contextmanager
def regrouped(
    device: Device,
    deal: Callable[[Item], Mapping[int, Part]],
    join: Callable[[list[Part]], Group],
    items: Sequence[Item],
) -> Iterator[Groups[Group]]:
    """`deal` splits an item into numbered parts; `join` makes a group of those of one number."""
    if isinstance(device, Cluster):
        yield import_extra("dask").regroup(device, deal, join, items)
        return
    with TemporaryFile() as file:
        yield write_groups(file, map(deal, items), join)
