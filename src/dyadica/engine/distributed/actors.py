"""What runs in a worker during a fit: a store of blocks, as a Dask actor.

The stores of a fit form a tree. A step spreads from its root, and each store adds its children's
sums to its own. So the driver sends one request and gets one answer, however many there are.
"""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextvars import copy_context
from dataclasses import replace
from functools import reduce
from itertools import chain, islice
from typing import Any, NamedTuple

import distributed
from dask.typing import Key
from distributed.comm import CommClosedError
from distributed.protocol import to_serialize

from dyadica.engine import threads
from dyadica.engine.blocks import Block
from dyadica.engine.dense import add_up
from dyadica.engine.distributed.parcels import AnyParcel, Mailbox, OutOfReach, Parcel
from dyadica.engine.distributed.replicas import Replica
from dyadica.engine.distributed.shards import BlocksLost, BlockStore

# How a loader hears that the worker which held its chunk has died.
CHUNK_LOST = CommClosedError, distributed.KilledWorker, CancelledError


class Unreachable(BlocksLost):
    """A store did not answer. Its blocks may yet be rebuilt from their replica."""


class Failure(NamedTuple):
    """An error in the work itself. It travels as a value, so as not to pass for one of Dask's."""

    error: Exception


class Order(NamedTuple):
    step: int
    request: AnyParcel | None  # None: send a replica
    relay: bool = False  # whether to pass it down the tree, and answer with the sum
    share: bool = False  # whether the answer may wait in the store's mailbox


class Peer(NamedTuple):
    """Where a store is. In a worker, Dask's own handle would wait for ever for a lost one."""

    address: str
    key: Key


def children_of(place: int, count: int) -> list[int]:
    """A binomial tree whose root is the last store. Theirs are the stores just before this one.

    So sums keep the stores' order, and most stay within a machine.
    """
    back = count - 1 - place
    strides = (1 << bit for bit in reversed(range(place.bit_length())))
    return [place - stride for stride in strides if back % (2 * stride) == 0]


def holder_of(place: int, count: int) -> int:
    """Stores are in the order of their addresses, so the farthest is on another machine."""
    return (place + count // 2) % count


def _is_loss(answer: object) -> bool:
    return isinstance(answer, Failure) and isinstance(answer.error, Unreachable)


def first_failure(answers: Sequence[object]) -> Failure | None:
    """A loss goes first: the step has to reach every store before its errors count."""
    failures = [answer for answer in answers if isinstance(answer, Failure)]
    return min(failures, key=lambda each: not _is_loss(each), default=None)


class WorkerStore(BlockStore[Block]):
    """Steps are numbered. Asked for the last one again, it repeats the answer and not the work."""

    def __init__(self) -> None:
        super().__init__()
        self._worker = distributed.get_worker()
        self._place = 0
        self._peers: list[Peer] = []
        self._asking: set[asyncio.Future[Any]] = set()
        self._turn = asyncio.Lock()
        self._mailbox = Mailbox()
        self._step = -1
        self._answer: object = None
        self._loadable: set[bytes] = set()  # digests of arrays, as are those that the holder has
        self._sent: set[bytes] = set()
        self._held: Replica | None = None  # another store's

    def _open(self, stored: Block) -> Block:
        return stored

    def _close(self, block: Block) -> Block:
        return replace(block, spare={})

    async def join(self, place: int, peers: list[Peer]) -> None:
        """Take a place among these stores, and stop waiting for any of those before."""
        self._place, self._peers, self._sent = place, peers, set()
        for call in self._asking:
            call.cancel()

    async def _ask(self, peer: Peer, method: str, *arguments: object) -> Any:
        execute = self._worker.rpc(peer.address).actor_execute
        sent = list(map(to_serialize, arguments))
        call = asyncio.ensure_future(execute(actor=peer.key, function=method, args=sent))
        self._asking.add(call)
        try:
            reply = await call
        except (Exception, asyncio.CancelledError) as error:
            reply = {"status": "error", "exception": error}
        finally:
            self._asking.remove(call)
        if reply["status"] == "OK":
            return reply["result"]
        return Failure(Unreachable(repr(reply["exception"])))  # errors of the work come as values

    async def _in_thread(self, work: Callable[..., object], *arguments: object) -> Any:
        def guarded() -> object:
            try:
                with threads.using_threads(self._worker.state.nthreads):
                    return work(*arguments)
            except OutOfReach:
                return Failure(Unreachable())
            except CHUNK_LOST:
                return Failure(BlocksLost())
            except Exception as error:
                return Failure(error)

        # The context tells a loader which worker it is in.
        executor = self._worker.executors["actor"]
        return await asyncio.wrap_future(executor.submit(copy_context().run, guarded))

    async def _own_answer(self, step: int, request: AnyParcel | None) -> Any:
        if step == self._step + 1:
            if request is None:
                answer = await self._replicate(step)
            else:
                answer = await self._in_thread(lambda: self._mailbox.open(request)(self))
            if _is_loss(answer):  # nothing was done
                return answer
            self._step, self._answer = step, answer
        return self._answer if step == self._step else Failure(BlocksLost())

    async def answer(self, order: Order) -> AnyParcel | Failure:
        async with self._turn:
            children = children_of(self._place, len(self._peers)) if order.relay else []
            asked = [self._ask(self._peers[at], "answer", order) for at in children]
            *theirs, own = await asyncio.gather(*asked, self._own_answer(order.step, order.request))
            failure = first_failure([*theirs, own])
            return failure or await self._in_thread(self._total, theirs, own, order.share)

    def _total(self, theirs: list[AnyParcel], own: list[object], share: bool) -> AnyParcel:
        """A store's own sum comes last, so nothing is added into it, and it can be given again."""
        if theirs:
            sums = chain(chain.from_iterable(map(self._mailbox.open, theirs)), own)
            own = [reduce(add_up, sums, first) for first in islice(sums, 1)]
        parcel = Parcel.of(own)
        return self._mailbox.share(parcel) if share else parcel

    def note_loaded(self) -> None:
        self._loadable = set(Replica.of(self._blocks, 0).buffers)

    async def _replicate(self, step: int) -> list[None] | Failure:
        replica = await self._in_thread(Replica.of, self._blocks, step)
        if isinstance(replica, Failure):
            return replica
        holder = self._peers[holder_of(self._place, len(self._peers))]
        sent = self._sent  # `join` makes another, as the holder may then be new
        if failure := await self._ask(holder, "hold", replica.without(self._loadable | sent)):
            return failure
        sent.clear()
        sent.update(replica.buffers)
        return []

    async def hold(self, replica: Replica) -> None:
        self._held = replica.after(self._held)

    async def held(self) -> Replica | None:
        return self._held

    async def restore(self, holder: Peer) -> int | Failure:
        """Bring freshly loaded blocks up to their replica, if any. Returns the step reached."""
        replica = await self._ask(holder, "held")
        if isinstance(replica, Replica):
            return await self._in_thread(self._restore, replica)
        return replica or self._step

    def _restore(self, replica: Replica) -> int:
        try:
            self._blocks = replica.opened(Replica.of(self._blocks, 0).buffers)
        except KeyError:
            raise BlocksLost from None
        self._step, self._answer = replica.step, []
        return self._step
