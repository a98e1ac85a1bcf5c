"""Matrices, maps and groups in the workers of a Dask cluster."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from operator import getitem
from typing import TYPE_CHECKING, Generic, TypeVar

import dask
import distributed
import numpy as np

from dyadica.engine import threads
from dyadica.engine.devices import Cluster, Device
from dyadica.engine.distributed.clients import connect, workers_of
from dyadica.engine.distributed.shards import BlocksLost, InMemory, Shards
from dyadica.engine.distributed.team import ATTEMPTS, LOST, Team
from dyadica.engine.matrix import Matrix, Sparse
from dyadica.messages import DyadicaError, say

if TYPE_CHECKING:
    from dask.array import Array as DaskArray
    from dask.delayed import Delayed

Group = TypeVar("Group")
Item = TypeVar("Item")
Part = TypeVar("Part")
Result = TypeVar("Result")


def count_workers(device: Cluster) -> int:
    return len(workers_of(connect(device)))


def with_team(device: Cluster, job: Callable[[Team], Result]) -> Result:
    """Run a job, and again if blocks are lost together with their replica."""
    for _ in range(ATTEMPTS):
        try:
            with closing(Team(connect(device))) as team:
                return job(team)
        except BlocksLost:
            say("worker_lost")
    raise DyadicaError(LOST)


def shards_of(X: Matrix, device: Cluster) -> Shards:
    """A matrix in memory, cut into a block of about equal work for each worker."""
    parts = count_workers(device)
    reach = X.indptr if isinstance(X, Sparse) else np.arange(len(X) + 1)
    cuts = [*np.searchsorted(reach, np.arange(parts) * reach[-1] // parts).tolist(), X.shape[0]]
    return Shards(
        [InMemory(X[cuts[at] : cuts[at + 1]]) for at in range(parts)],
        np.diff(cuts).tolist(),
        X.shape[1],
    )


@dataclass(frozen=True)
class _Chunk(Generic[Result]):
    """A loader that computes one chunk of a Dask collection, wherever it is called."""

    delayed: "Delayed"
    device: Device

    def __call__(self) -> Result:
        if not isinstance(self.device, Cluster):
            return self.delayed.compute()
        try:
            client = distributed.get_worker().client  # another worker may hold the chunk
        except ValueError:
            client = connect(self.device)
        return client.compute(self.delayed).result()


def shards_of_array(array: "DaskArray", device: Device) -> Shards:
    """A Dask array, whose chunks may be NumPy arrays or SciPy matrices."""
    array = (array.compute_chunk_sizes() if np.isnan(array.shape).any() else array).rechunk({1: -1})
    return Shards(
        [_Chunk(chunk, device) for chunk in array.to_delayed()[:, 0]],
        array.chunks[0],
        array.shape[1],
    )


def _on_worker(function: Callable[[Item], Result], item: Item) -> Result:
    with threads.using_threads(distributed.get_worker().state.nthreads):
        return function(item)


def _same(value: Result) -> Result:
    return value


def _submitted(
    device: Cluster, function: Callable[..., Result], items: Sequence[object]
) -> list[distributed.Future[Result]]:
    """Nothing is scattered: Dask can only make up for a lost worker from tasks that it holds."""
    client = connect(device)
    workers_of(client)
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
        sent = client.submit(partial(_same, function), pure=False)  # once to each worker
        return [client.submit(_on_worker, sent, item, pure=False) for item in items]


def _in_turn(futures: list[distributed.Future[Result]]) -> Iterator[Result]:
    futures.reverse()
    try:
        while futures:
            yield futures.pop().result()
    except distributed.KilledWorker:
        raise DyadicaError(LOST) from None


def map_on_workers(
    device: Cluster,
    function: Callable[[Item], Result],
    items: Sequence[Item | distributed.Future[Item]],
) -> Iterator[Result]:
    """The function of each item, from the workers. Results come here one at a time."""
    return _in_turn(_submitted(device, function, items))


@dataclass(frozen=True)
class WorkerGroups(Generic[Group]):
    futures: list[distributed.Future[Group]]
    device: Cluster

    @property
    def loaders(self) -> list[_Chunk[Group]]:
        return [_Chunk(dask.delayed(future), self.device) for future in self.futures]

    def map(self, function: Callable[[Group], Result]) -> Iterator[Result]:
        return map_on_workers(self.device, function, self.futures)


def _numbers(parts: Mapping[int, object]) -> list[int]:
    return list(parts)


def regroup(
    device: Cluster,
    deal: Callable[[Item], Mapping[int, Part]],
    join: Callable[[list[Part]], Group],
    items: Sequence[Item],
) -> WorkerGroups[Group]:
    """The parts pass from worker to worker."""
    client = connect(device)
    dealt = _submitted(device, deal, items)
    parts = defaultdict(list)
    numbered = _in_turn(_submitted(device, _numbers, dealt))
    for future, numbers in zip(dealt, numbered, strict=True):
        for number in numbers:
            parts[number].append(client.submit(getitem, future, number))
    return WorkerGroups(_submitted(device, join, [parts[key] for key in sorted(parts)]), device)
