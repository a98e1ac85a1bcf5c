"""Stores of blocks, and other work, in the workers of a Dask cluster."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import partial
from operator import getitem
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

import cloudpickle
import dask
import distributed
import numpy as np
from distributed.comm import CommClosedError

from dyadica.engine import threads
from dyadica.engine.blocks import Block
from dyadica.engine.dense import copy_of
from dyadica.engine.devices import Cluster, Device
from dyadica.engine.distributed.clients import connect, workers_of
from dyadica.engine.distributed.shards import BlocksLost, BlockStore, InMemory, Request, Shards
from dyadica.engine.matrix import Matrix, Sparse
from dyadica.messages import DyadicaError, say

if TYPE_CHECKING:
    from dask.array import Array as DaskArray
    from dask.delayed import Delayed

Group = TypeVar("Group")
Item = TypeVar("Item")
Part = TypeVar("Part")
Result = TypeVar("Result")

ATTEMPTS = 4
LOST = "Dask workers were lost several times in a row. They may lack memory."
# How a worker hears that another, which held its chunk, has died.
PEER_LOST = CommClosedError, distributed.KilledWorker, CancelledError


def count_workers(device: Cluster) -> int:
    return len(workers_of(connect(device)))


class Failure(NamedTuple):
    """An error in the work itself. It travels as a value, so as not to pass for one of Dask's."""

    error: Exception


def _packed(request: Request[Result]) -> tuple[bytes, list[np.ndarray]]:
    """The store unpickles it, not Dask, which would never answer if that failed."""
    buffers: list[pickle.PickleBuffer] = []
    packed = cloudpickle.dumps(request, 5, buffer_callback=buffers.append)
    return packed, [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]


class WorkerStore(BlockStore[Block]):
    def __init__(self) -> None:
        super().__init__()
        self._threads = distributed.get_worker().state.nthreads

    def _open(self, stored: Block) -> Block:
        return stored

    def _close(self, block: Block) -> Block:
        return block

    def answer(self, packed: bytes, buffers: list[np.ndarray]) -> object:
        """Arrays arrive off their cache lines, which would slow every gather from them."""
        try:
            with threads.using_threads(self._threads):
                aligned = [copy_of(raw[:, None], raw)[:, 0] for raw in buffers]
                return pickle.loads(packed, buffers=aligned)(self)
        except PEER_LOST:
            return Failure(BlocksLost())
        except Exception as error:
            return Failure(error)


class Workers:
    """A store in each worker. They are Dask actors, so steps bypass the scheduler."""

    def __init__(self, client: distributed.Client) -> None:
        self._client = client
        places = workers_of(client)
        made = [
            client.submit(
                WorkerStore, actor=True, workers=[place], allow_other_workers=True, pure=False
            )
            for place in places
        ]
        try:
            with client.as_current():
                self._actors = client.gather(made)
                self.count = len(made)
        except (OSError, distributed.KilledWorker) as error:
            raise BlocksLost from error

    def call(self, requests: Sequence[Request[Result]]) -> list[Result]:
        try:
            with self._client.as_current():  # an actor looks for its client there
                asked = zip(self._actors, requests, strict=True)
                calls = [actor.answer(*_packed(request)) for actor, request in asked]
                answers = [call.result() for call in calls]
        except (OSError, RuntimeError, ValueError) as error:
            # Dask has several ways to say that an actor is gone.
            if isinstance(error, OSError) or "actor" in str(error).lower():
                raise BlocksLost from error
            raise
        for answer in answers:
            if isinstance(answer, Failure):
                raise answer.error
        return answers


def surviving(job: Callable[[], Result]) -> Result:
    """Run a job again if a worker dies. A fit is deterministic, so it ends the same."""
    for _ in range(ATTEMPTS):
        try:
            return job()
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
