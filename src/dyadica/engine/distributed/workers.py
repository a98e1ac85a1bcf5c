"""BlockStores of blocks in the workers of a Dask cluster."""

import atexit
import logging
import pickle
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import getitem
from typing import Any, TypeVar

import cloudpickle
import dask
import distributed
import numpy as np

from dyadica.engine import threads
from dyadica.engine.dense import copy_of
from dyadica.engine.devices import Cluster, Device
from dyadica.engine.distributed.shards import BlocksLost, BlockStore, InMemory, Shards
from dyadica.engine.matrix import Matrix, Sparse
from dyadica.messages import DyadicaError, say

Result = TypeVar("Result")
ATTEMPTS, PATIENCE_SECONDS = 4, 30
LOST = "Dask workers were lost several times in a row. They may lack memory."
_own: dict[str, distributed.Client] = {}  # the clients that we opened, kept for later fits


def connect(cluster: Cluster) -> distributed.Client:
    address = cluster.address
    for client in cluster.client, _own.get(address):
        if client is not None and client.status == "running":
            return client
    try:
        if address == "local":
            local = distributed.LocalCluster(
                n_workers=threads.get_threads(),
                threads_per_worker=1,
                processes=True,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
                memory_limit=0,
                silence_logs=logging.CRITICAL,
            )
            atexit.register(local.close)
        _own[address] = distributed.Client(
            local if address == "local" else address, timeout=10, set_as_default=False
        )
    except (OSError, ValueError) as error:
        raise DyadicaError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    atexit.register(_own[address].close)
    return _own[address]


def workers_of(client: distributed.Client) -> list[str]:
    try:
        client.wait_for_workers(1, PATIENCE_SECONDS)
    except TimeoutError:
        raise DyadicaError("The Dask cluster has no workers.") from None
    return sorted(client.nthreads())


def count_workers(device: Cluster) -> int:
    return len(workers_of(connect(device)))


def use_workers_threads() -> None:
    threads.set_threads(distributed.get_worker().state.nthreads)


class WorkerStore(BlockStore):
    def __init__(self) -> None:
        super().__init__()
        use_workers_threads()

    def run(self, matrix: int, step: Callable[..., Any], arguments: tuple[Any, ...]) -> list[Any]:
        """Arrays arrive off their cache lines, which would slow every gather from them."""
        buffers: list[pickle.PickleBuffer] = []
        packed = cloudpickle.dumps(arguments, 5, buffer_callback=buffers.append)
        raws = (np.frombuffer(buffer.raw(), np.uint8)[:, None] for buffer in buffers)
        copies = [copy_of(raw, raw)[:, 0] for raw in raws]
        return super().run(matrix, step, pickle.loads(packed, buffers=copies))


class Workers:
    """A store in each worker. They are Dask actors, so steps bypass the scheduler."""

    def __init__(self, client: distributed.Client) -> None:
        self._client, places = client, workers_of(client)
        made = [
            client.submit(
                WorkerStore, actor=True, workers=[place], allow_other_workers=True, pure=False
            )
            for place in places
        ]
        try:
            with client.as_current():
                self._actors, self.count = client.gather(made), len(made)
        except (OSError, distributed.KilledWorker) as error:
            raise BlocksLost from error

    def call(self, method: str, each: Sequence[tuple[Any, ...]]) -> list[Any]:
        try:
            with self._client.as_current():  # an actor looks for its client there
                asked = zip(self._actors, each, strict=True)
                calls = [getattr(actor, method)(*own) for actor, own in asked]
                return [call.result() for call in calls]
        except (OSError, RuntimeError, ValueError) as error:
            # Dask has several ways to say that an actor is gone.
            if isinstance(error, OSError) or "actor" in str(error).lower():
                raise BlocksLost from error
            raise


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
    parts, reach = (
        count_workers(device),
        X.indptr if isinstance(X, Sparse) else np.arange(len(X) + 1),
    )
    cuts = [*np.searchsorted(reach, np.arange(parts) * reach[-1] // parts).tolist(), X.shape[0]]
    return Shards(
        [InMemory(X[cuts[at] : cuts[at + 1]]) for at in range(parts)],
        np.diff(cuts).tolist(),
        X.shape[1],
    )


@dataclass(frozen=True)
class _Chunk:
    """A loader that computes one chunk of a Dask collection, wherever it is called."""

    delayed: Any
    device: Device

    def __call__(self) -> Any:
        if not isinstance(self.device, Cluster):
            return self.delayed.compute()
        try:
            client = distributed.get_worker().client  # another worker may hold the chunk
        except ValueError:
            client = connect(self.device)
        return client.compute(self.delayed).result()


def shards_of_array(array: Any, device: Device) -> Shards:
    """A Dask array, whose chunks may be NumPy arrays or SciPy matrices."""
    array = (array.compute_chunk_sizes() if np.isnan(array.shape).any() else array).rechunk({1: -1})
    return Shards(
        [_Chunk(chunk, device) for chunk in array.to_delayed()[:, 0]],
        array.chunks[0],
        array.shape[1],
    )


def _on_worker(function: Callable[[Any], Result], item: Any) -> Result:
    use_workers_threads()
    return function(item)


def _same(value: Result) -> Result:
    return value


def _submitted(device: Cluster, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """Nothing is scattered: Dask can only make up for a lost worker from tasks that it holds."""
    client = connect(device)
    workers_of(client)
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
        sent = client.submit(partial(_same, function), pure=False)  # once to each worker
        return [client.submit(_on_worker, sent, item, pure=False) for item in items]


def _in_turn(futures: list[Any]) -> Iterator[Any]:
    futures.reverse()
    try:
        while futures:
            yield futures.pop().result()
    except distributed.KilledWorker:
        raise DyadicaError(LOST) from None


def map_on_workers(
    device: Cluster, function: Callable[[Any], Result], items: Sequence[Any]
) -> Iterator[Result]:
    """The function of each item, from the workers. Results come here one at a time."""
    return _in_turn(_submitted(device, function, items))


@dataclass(frozen=True)
class HeldGroups:
    futures: list[Any]
    device: Cluster

    @property
    def loaders(self) -> list[_Chunk]:
        return [_Chunk(dask.delayed(future), self.device) for future in self.futures]

    def map(self, function: Callable[[Any], Result]) -> Iterator[Result]:
        return map_on_workers(self.device, function, self.futures)


def regroup(
    device: Cluster, deal: Callable[[Any], Any], join: Callable[[Any], Any], items: Sequence[Any]
) -> HeldGroups:
    """The parts pass from worker to worker."""
    client, dealt, parts = connect(device), _submitted(device, deal, items), defaultdict(list)
    for future, numbers in zip(dealt, map_on_workers(device, list, dealt), strict=True):
        for number in numbers:
            parts[number].append(client.submit(getitem, future, number))
    return HeldGroups(_submitted(device, join, [parts[key] for key in sorted(parts)]), device)
