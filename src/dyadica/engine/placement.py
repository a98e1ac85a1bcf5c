"""Putting a matrix's blocks where the user asked for them."""

from collections.abc import Callable
from tempfile import TemporaryDirectory
from typing import TypeVar

from dyadica.engine.blocks import Blocks, block_count
from dyadica.engine.devices import CLUSTER, extra, send
from dyadica.engine.disk import DiskShelf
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
