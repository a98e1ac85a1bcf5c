"""Putting a matrix's blocks where the user asked for them."""

from collections.abc import Callable
from tempfile import TemporaryDirectory
from typing import TypeVar

from dyadica.engine.blocks import Blocks
from dyadica.engine.devices import CLUSTER, extra, send
from dyadica.engine.disk import DiskShelf
from dyadica.engine.matrix import Matrix
from dyadica.engine.spread import Shards, SpreadBlocks
from dyadica.messages import DyadicaError

Result = TypeVar("Result")


def placed(X: Matrix | Shards, device: str, count: int, job: Callable[[Blocks], Result]) -> Result:
    """Run a job on blocks in memory (`count` of them), on a GPU, on a cluster or on disk."""
    if device.startswith(CLUSTER):
        cluster = extra("dask")

        def attempt() -> Result:
            shards = X if isinstance(X, Shards) else cluster.shards_of(X, device)
            return job(SpreadBlocks.of(shards, cluster.Workers(cluster.connect(device))))

        return cluster.surviving(attempt)
    if not isinstance(X, Shards):
        return job(Blocks(send(X, device), count))
    if device != "cpu":
        raise DyadicaError("A GPU needs the whole matrix in memory.")
    with TemporaryDirectory(prefix="dyadica-", dir=X.folder) as folder:
        return job(SpreadBlocks.of(X, DiskShelf(folder)))
