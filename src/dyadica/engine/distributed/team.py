"""The driver's side of a fit on Dask: a store in each worker, and the mending of lost ones.

Every few steps each store sends a replica of its blocks to another, and the driver logs the steps
since. A lost store is loaded elsewhere, brought up to its replica, and put through the log. It
keeps its place in the tree of sums, so the fit ends with the same bits.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import distributed

from dyadica.engine.distributed.actors import (
    Failure,
    Order,
    Peer,
    Unreachable,
    WorkerStore,
    first_failure,
    holder_of,
)
from dyadica.engine.distributed.clients import workers_of
from dyadica.engine.distributed.parcels import Mailbox, OutOfReach, Parcel
from dyadica.engine.distributed.shards import BlocksLost, Request
from dyadica.messages import DyadicaError, say

Result = TypeVar("Result")

ATTEMPTS = 4
LOST = (
    "Dask workers were lost several times in a row. They may lack memory, or a way to each other."
)
MOST_LOGGED_STEPS = 8
MOST_LOGGED_BYTES = 1 << 28
WATCH_SECONDS = 0.2


@dataclass(frozen=True, eq=False)
class Member:
    """A store, as the driver knows it."""

    future: distributed.Future[WorkerStore]
    actor: distributed.Actor
    peer: Peer


def _load(request: Request[None], store: WorkerStore) -> None:
    request(store)
    store.note_loaded()


def _awaited(call: distributed.BaseActorFuture[Any], needed: Sequence[Member]) -> Any:
    """The scheduler knows of a death long before a new connection to that worker times out."""
    while all(member.future.status == "finished" for member in needed):
        try:
            return call.result(WATCH_SECONDS)
        except Exception as error:  # Dask's: those of the work come as values
            if call.done() and not isinstance(error, TimeoutError):
                return Failure(Unreachable(repr(error)))
    return Failure(Unreachable())


def _checked(answers: list[Any]) -> list[Any]:
    if failure := first_failure(answers):
        raise failure.error
    return answers


class Team:
    """The `BlockStores` of a cluster."""

    def __init__(self, client: distributed.Client) -> None:
        self._client = client
        self._members = self._recruit(workers_of(client))
        self.count = len(self._members)
        self._loads: Sequence[Request[None]] = []
        self._step = 0
        self._log: dict[int, Parcel] = {}  # the steps since the last replicas
        self._stale: list[Parcel] = []  # freed one a step, so that the log gets their pages
        self._mailbox = Mailbox()
        self._sharing = True  # until some process turns out to be on another machine
        self._replicas_lost = False
        self._rebuilt: set[int] = set()
        _checked(self._join())

    def fill(self, requests: Sequence[Request[None]]) -> None:
        self._loads = [partial(_load, request) for request in requests]
        self._load(dict(enumerate(self._members)))

    def each(self, request: Request[Result]) -> list[Result]:
        return self._logged(request, relay=False)

    def total(self, request: Request[list[Result]]) -> list[Result]:
        return self._logged(request, relay=True)[0]

    def close(self) -> None:
        """Free the workers' memory now, though a traceback may keep this object."""
        if self._client.status == "running":
            self._client.cancel([member.future for member in self._members])

    def _recruit(self, addresses: Sequence[str]) -> list[Member]:
        submit = partial(self._client.submit, actor=True, allow_other_workers=True, pure=False)
        futures = [submit(WorkerStore, workers=[address]) for address in addresses]
        try:
            with self._client.as_current():  # an actor looks for its client there
                actors, homes = self._client.gather(futures), self._client.who_has(futures)
            return [
                Member(future, actor, Peer(homes[future.key][0], future.key))
                for future, actor in zip(futures, actors, strict=True)
            ]
        except (OSError, RuntimeError, LookupError, distributed.KilledWorker) as error:
            raise Unreachable from error

    def _call(
        self,
        method: str,
        asked: Mapping[Member, tuple[object, ...]],
        through: Sequence[Member] = (),
    ) -> list[Any]:
        """Call members with their arguments, all at once. Each also needs those `through`."""
        calls = {}
        with self._client.as_current():
            for member, arguments in asked.items():
                with suppress(RuntimeError, ValueError):  # Dask's ways to say that it is gone
                    calls[member] = getattr(member.actor, method)(*arguments)
        return [
            _awaited(calls[member], [member, *through])
            if member in calls
            else Failure(Unreachable())
            for member in asked
        ]

    def _join(self) -> list[Failure | None]:
        peers = [member.peer for member in self._members]
        return self._call("join", {member: (at, peers) for at, member in enumerate(self._members)})

    def _load(self, members: Mapping[int, Member]) -> None:
        asked = {member: (Order(0, Parcel.of(self._loads[at])),) for at, member in members.items()}
        _checked(self._call("answer", asked))

    def _logged(self, request: Request[object], relay: bool) -> list[Any]:
        parcel = Parcel.of(request)
        if self.count > 1:  # or nobody could hold a replica
            if self._replicas_are_due():
                self._replicate()
            del self._stale[:1]
            self._log[self._step + 1] = parcel.copy()  # a solver changes its state in place
        return self._next_step(parcel, relay)

    def _next_step(self, request: Parcel | None, relay: bool) -> list[Any]:
        self._step += 1
        for attempt in range(ATTEMPTS):
            try:
                if attempt:
                    self._mend()
                sent = self._mailbox.share(request) if request and self._sharing else request
                order = Order(self._step, sent, relay, relay and self._sharing)
                asked = dict.fromkeys(self._members[-1:] if relay else self._members, (order,))
                answers = _checked(self._call("answer", asked, self._members))
                return list(map(self._mailbox.open, answers))
            except (Unreachable, OutOfReach) as error:
                cause = repr(error)
        raise DyadicaError(LOST) from Unreachable(cause)

    def _replicas_are_due(self) -> bool:
        logged = sum(parcel.nbytes for parcel in self._log.values())
        full = len(self._log) >= MOST_LOGGED_STEPS or logged > MOST_LOGGED_BYTES
        return full or self._replicas_lost

    def _replicate(self) -> None:
        self._replicas_lost = False
        self._next_step(None, relay=True)
        self._stale, self._log = list(self._log.values()), {}
        if not self._replicas_lost:
            with suppress(Unreachable):  # the next step will find it
                self._spread_out()

    def _spread_out(self) -> None:
        """A worker with two stores halves the fit's speed. Move one, once a worker is free."""
        homes = [member.peer.address for member in self._members]
        crowded = [at for at in self._rebuilt if homes.count(homes[at]) > 1]
        if crowded and (free := sorted(set(workers_of(self._client)) - set(homes))):
            self._rebuild({crowded[0]: free[0]})

    def _mend(self) -> None:
        lost = [at for at, failure in enumerate(self._join()) if failure]
        if 1 not in self._log and any(holder_of(at, self.count) in lost for at in lost):
            raise BlocksLost
        if lost:
            say("worker_replaced", steps=self._rebuild(self._homes_for(lost)))
        else:
            self._sharing = False

    def _homes_for(self, lost: Sequence[int]) -> dict[int, str]:
        """The least busy workers, and if possible not those that hold their replicas."""
        homes = [member.peer.address for member in self._members]
        workers = workers_of(self._client)
        living = [each for each in workers if each not in {homes[at] for at in lost}] or workers
        for at in lost:
            holder = homes[holder_of(at, self.count)]
            homes[at] = min(living, key=lambda each: (homes.count(each), each == holder))
        return {at: homes[at] for at in lost}

    def _rebuild(self, homes: Mapping[int, str]) -> int:
        """Make these stores anew, ready for the present step. Returns how many steps it repeats."""
        new = dict(zip(homes, self._recruit(list(homes.values())), strict=True))
        self._load(new)
        holders = {
            member: (self._members[holder].peer,)
            for at, member in new.items()
            if (holder := holder_of(at, self.count)) not in new
        }
        reached = dict.fromkeys(new.values(), 0)
        reached.update(zip(holders, _checked(self._call("restore", holders)), strict=True))
        missed = range(min(reached.values()) + 1, self._step)
        if not self._log.keys() >= set(missed):
            raise BlocksLost
        for step in missed:
            behind = [member for member in reached if reached[member] < step]
            _checked(self._call("answer", dict.fromkeys(behind, (Order(step, self._log[step]),))))
        self._members = [new.get(at, member) for at, member in enumerate(self._members)]
        self._rebuilt.update(new)
        self._replicas_lost = True  # those that the old stores held
        _checked(self._join())
        return len(missed)
