"""Putting work, and a matrix's blocks, where the user asked for them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol, TypeVar

from dyadica.engine.blocks import Blocks, block_count
from dyadica.engine.devices import CLUSTER, extra, send
from dyadica.engine.disk import DiskShelf, FiledGroups
from dyadica.engine.matrix import Matrix
from dyadica.engine.spread import Shards, SpreadBlocks
from dyadica.messages import DyadicaError

Result = TypeVar("Result")


def placed(
    X: Matrix | Shards, device: str, k: int, job: Callable[[Blocks], Result], count: int | None
) -> Result:
    """Run a job on blocks in memory, on a GPU, on a cluster or on disk.

    They are cut to suit k factors, and not at all for k = 0. In memory, a `count` overrules that.
    """
    if device.startswith(CLUSTER):
        cluster = extra("dask")

        def attempt() -> Result:
            shards = X if isinstance(X, Shards) else cluster.shards_of(X, device)
            return job(SpreadBlocks.of(shards, cluster.Workers(cluster.connect(device)), k))

        return cluster.surviving(attempt)
    if not isinstance(X, Shards):
        X = send(X, device)
        return job(Blocks(X, count or block_count(X, k)))
    if device != "cpu":
        raise DyadicaError("A GPU needs the whole matrix in memory.")
    with TemporaryDirectory(prefix="dyadica-", dir=X.folder) as folder:
        return job(SpreadBlocks.of(X, DiskShelf(folder), k))


def workers_for(device: str) -> int:
    return extra("dask").count_workers(device) if device.startswith(CLUSTER) else 1


def mapped(
    device: str, function: Callable[[Any], Result], items: Sequence[Any]
) -> Iterator[Result]:
    """The function of each item in turn, worked out here or by a cluster's workers."""
    if device.startswith(CLUSTER):
        return extra("dask").spread_map(device, function, items)
    return map(function, items)


class Groups(Protocol):
    """Objects that lie on disk or in workers."""

    @property
    def loaders(self) -> Sequence[Callable[[], Any]]: ...

    def map(self, function: Callable[[Any], Result]) -> Iterator[Result]: ...


@contextmanager
def regrouped(
    device: str,
    deal: Callable[[Any], dict[int, Any]],
    join: Callable[[list[Any]], Any],
    items: Sequence[Any],
) -> Iterator[Groups]:
    """`deal` splits an item into numbered parts; `join` makes a group of those of one number."""
    if device.startswith(CLUSTER):
        yield extra("dask").regroup(device, deal, join, items)
        return
    with TemporaryDirectory(prefix="dyadica-") as folder:
        yield FiledGroups.of(Path(folder), map(deal, items), join)
