"""Sums that are combined among Dask's workers, and fits that lose some of them."""

import gc
import os
import pickle
import re
import signal
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from clusters import counts, factors, in_this_process
from numpy.testing import assert_array_equal
from sklearn.base import clone

import dyadica as dy
from dyadica.engine.devices import cluster_of
from dyadica.engine.distributed.placement import run_on_blocks
from dyadica.engine.distributed.shards import InMemory, RemoteBlocks, Shards

pytest.importorskip("distributed", reason="the extra 'dask' is not installed")

from dyadica.engine.distributed import actors, parcels, team
from dyadica.engine.distributed.team import MOST_LOGGED_STEPS, Team

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cluster")]
on_linux = pytest.mark.skipif(not hasattr(os, "memfd_create"), reason="only Linux shares memory")
WIDE = np.arange(60_000, dtype=np.float32).reshape(-1, 3)  # enough to go through shared memory


@pytest.fixture(scope="module")
def cluster():
    with in_this_process() as client:
        yield client


@pytest.fixture
def workers(cluster):
    """A function that gives the client of so many workers, all in this process."""

    def scaled(count):
        async def resize():
            while len(local.workers) > count:
                await local.workers.pop(name := next(iter(local.workers))).close()
                del local.worker_spec[name]

        local = cluster.cluster
        local.sync(resize)
        local.scale(count)
        while len(cluster.nthreads()) != count:
            time.sleep(0.01)
        return cluster

    return scaled


def stop(client, address):
    """End a worker of this process, with no chance to hand its data on."""
    local = client.cluster
    name = next(name for name, worker in local.workers.items() if worker.address == address)
    del local.worker_spec[name]
    local.sync(local.workers.pop(name).close, executor_wait=False)


def before_steps(monkeypatch, events):
    """Call `events[n](team)` before a fit's step n, and return a list that gets each team."""
    next_step, teams = Team._next_step, []

    def interrupted(self, *arguments, **options):
        if self not in teams:
            teams.append(self)
        events.pop(self._step + 1, lambda _: None)(self)
        return next_step(self, *arguments, **options)

    monkeypatch.setattr(Team, "_next_step", interrupted)
    return teams


def lose(client, *places):
    def event(team):
        for address in [team._members[at].peer.address for at in places]:
            stop(client, address)

    return event


@pytest.fixture
def traffic(monkeypatch):
    """The bytes of each summed step to and from the driver, as if its workers were far away."""
    call, sizes = Team._call, []

    def measured(self, method, asked, *rest):
        answers = call(self, method, asked, *rest)
        if method == "answer" and any(order.relay for (order,) in asked.values()):
            sizes.append([len(pickle.dumps(part)) for part in (list(asked.values()), answers)])
        return answers

    monkeypatch.setattr(parcels, "LEAST_SHARED_BYTES", np.inf)
    monkeypatch.setattr(Team, "_call", measured)
    return sizes


def on_blocks(client, job, X=None):
    X = np.ones((24, 2), np.float32) if X is None else X
    return run_on_blocks(X, cluster_of(client), 2, job, None)


def statistics(block, H):
    return H * len(block.rows), len(block.rows), [block.rows.start], None


def test_the_tree_reaches_each_store_once_in_order_and_in_few_hops():
    def below(place, count, depth=0):
        for child in actors.children_of(place, count):
            yield from below(child, count, depth + 1)
        yield place, depth

    for count in range(1, 70):
        places, depths = zip(*below(count - 1, count), strict=True)
        assert places == tuple(range(count))
        assert max(depths) <= np.log2(count)
        assert len(actors.children_of(count - 1, count)) == (count - 1).bit_length()


def test_the_drivers_traffic_is_the_same_with_any_number_of_workers(workers, traffic):
    moved = []
    for count in 8, 4, 3, 2:
        total, rows, starts, _ = on_blocks(workers(count), lambda data: data.sum(statistics, WIDE))
        assert_array_equal(total, 24 * WIDE)
        assert (rows, starts) == (24, list(range(0, 24, 24 // count)))
        moved.append(traffic[-1])
    assert np.ravel(moved) == pytest.approx(WIDE.nbytes, rel=0.01)


@pytest.mark.parametrize("model", [dy.LDA(3), dy.ImplicitALS(3), dy.PMF(3)], ids=repr)
def test_what_travels_does_not_grow_with_the_rows(workers, model, traffic):
    largest = []
    for rows in 100, 5000:
        clone(model).set_params(max_iter=3, client=workers(2)).fit(counts(rows))
        largest.append(np.max(traffic, axis=0))
        traffic.clear()
    assert largest[1] == pytest.approx(largest[0], rel=0.03)


def test_workers_without_a_block_pass_sums_on(workers):
    one_block = Shards([InMemory(np.ones((5, 2), np.float32))], [5], 2)
    total = on_blocks(workers(4), lambda data: data.sum(statistics, WIDE), one_block)
    assert_array_equal(total[0], 5 * WIDE)


def test_workers_that_pass_objects_by_reference_share_no_array(monkeypatch):
    """As those of `Client(processes=False)` do."""

    def double(block, H):
        H *= 2
        return H

    monkeypatch.setattr("distributed.comm.inproc.get_ip", lambda: "127.0.0.1")
    monkeypatch.setattr(parcels, "LEAST_SHARED_BYTES", np.inf)
    with in_this_process(3, protocol="inproc://") as client:
        sums = on_blocks(client, lambda data: [data.sum(double, WIDE) for _ in range(10)])
    assert_array_equal(sums, [6 * WIDE] * 10)


def count_steps(block, H):
    block.kept["steps"] = block.kept.get("steps", 0) + 1
    return H * block.kept["steps"]


@on_linux
@pytest.mark.parametrize("far", ["nobody", "the driver", "a worker"])
def test_memory_is_shared_only_if_all_are_on_one_machine(workers, far, monkeypatch, notes):
    client, share, shared = workers(3), parcels.Mailbox.share, []

    def job(data):
        peer = data._stores._members[1].peer
        (worker,) = (w for w in client.cluster.workers.values() if w.address == peer.address)
        senders = {"the driver": data._stores, "a worker": worker.state.actors[peer.key]}
        elsewhere = senders[far]._mailbox if far in senders else None

        def from_afar(self, parcel):
            shared.append(sent := share(self, parcel))
            if self is elsewhere and isinstance(sent, parcels.SharedParcel):
                return sent._replace(path=f"/proc/{os.getpid()}/fd/{other.fileno()}")
            return sent

        monkeypatch.setattr(parcels.Mailbox, "share", from_afar)
        first = data.sum(count_steps, WIDE)
        shared.clear()
        return first, data.sum(count_steps, WIDE)

    with Path(__file__).open() as other:  # what the same path might be on another machine
        first, second = on_blocks(client, job)
    assert_array_equal(first, 3 * WIDE)
    assert_array_equal(second, 6 * WIDE)
    assert [type(each) for each in shared] == [parcels.SharedParcel] * 4 * (far == "nobody")
    assert "lost" not in notes()


def mailboxes_open():
    gc.collect()
    names = []
    for link in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            names.append(str(link.readlink()))
    return sum("memfd:dyadica" in name for name in names)


@on_linux
def test_processes_share_memory_and_free_it_after_the_fit(client):
    def job(data):
        assert_array_equal(data.sum(lambda _, H: H, WIDE), 2 * WIDE)
        return data._stores._sharing

    assert on_blocks(client, job)
    for _ in range(100):
        if not (left := sum(client.run(mailboxes_open).values())):
            break
        time.sleep(0.05)
    assert left == 0


@pytest.mark.parametrize(
    ("model", "place", "step", "stored"),
    [
        (dy.LDA(3, max_iter=4), 0, 31, "sparse"),  # within its start, on a derived matrix
        (dy.NMF(3, max_iter=4), 2, 4, "sparse"),  # the root, before any replica
        (
            dy.ImplicitALS(3, max_iter=3),
            1,
            2 * (MOST_LOGGED_STEPS + 1),
            "sparse",
        ),  # as they are sent
        (dy.PMF(2, max_iter=3), 0, 15, "sparse"),  # its blocks were changed after loading
        (dy.KMeans(3, max_iter=8, tol=0), 1, 11, "dense"),
        (dy.GaussianMixture(3, max_iter=8, tol=0), 2, 21, "dense"),
    ],
    ids=lambda value: type(value).__name__ if hasattr(value, "fit") else None,
)
def test_a_lost_worker_costs_a_few_steps_and_changes_no_bit(
    workers, model, place, step, stored, monkeypatch, notes
):
    X = counts() if stored == "sparse" else counts().toarray()
    shards = Shards([InMemory(X[at : at + 20]) for at in range(0, 120, 20)], [20] * 6, 70)
    solver = clone(model).set_params(client=(client := workers(3)))._solver()
    expected, events = solver.fit(shards), {step: lose(client, place)}
    teams = before_steps(monkeypatch, events)
    found = solver.fit(shards)
    assert_array_equal(found.H, expected.H)
    assert_array_equal(found.W, expected.W)
    assert found.losses == expected.losses
    (repeated,) = re.findall(r"repeated (\d+) step", notes())
    assert (events, len(teams)) == ({}, 1)
    assert int(repeated) == (step - 1) % (MOST_LOGGED_STEPS + 1)


def thirty_steps(data):
    return [float(data.sum(count_steps, 1)) for _ in range(30)]


def test_losses_in_a_row_are_mended_and_a_new_worker_takes_a_share(workers, monkeypatch, notes):
    client = workers(4)
    events = {12: lose(client, 0, 1), 16: lose(client, 2), 17: lambda _: workers(4)}
    teams = before_steps(monkeypatch, events)
    assert on_blocks(client, thirty_steps) == list(range(4, 124, 4))
    assert len(teams) == 1
    assert len({member.peer.address for member in teams[0]._members}) == 4
    assert notes().count("took its blocks over") == 2


def test_blocks_that_are_lost_with_their_replica_start_the_fit_again(workers, monkeypatch, notes):
    client = workers(4)
    before_steps(monkeypatch, {12: lose(client, 0, actors.holder_of(0, 4))})
    assert on_blocks(client, thirty_steps) == list(range(2, 62, 2))
    assert "Starting the fit again" in notes()


def test_data_that_loads_differently_starts_the_fit_again(workers, tmp_path, monkeypatch, notes):
    np.save(path := tmp_path / "block.npy", np.ones((2, 2), np.float32))
    client, shards = workers(2), Shards([lambda: np.load(path)] * 2, [2, 2], 2)

    def change(team):
        np.save(path, np.full((2, 2), 3, np.float32))
        lose(client, 0)(team)

    before_steps(monkeypatch, {12: change})
    totals = on_blocks(
        client, lambda data: {data.sum(lambda b: b.X.sum()) for _ in range(12)}, shards
    )
    assert totals == {24}
    assert "Starting the fit again" in notes()


def test_a_replica_carries_only_what_has_changed(workers, monkeypatch):
    hold, sizes = actors.Replica.after, []

    def measured(self, earlier):
        sizes.append(sum(map(len, self.buffers.values())))
        return hold(self, earlier)

    def keep(block):
        block.kept["doubled"] = 2 * block.X
        block.W = np.full((len(block.rows), 1), 1.0) if block.W is None else block.W + 1

    monkeypatch.setattr(actors.Replica, "after", measured)
    X = np.random.default_rng(0).random((2000, 50), np.float32)
    on_blocks(workers(2), lambda data: [data.sum(keep) for _ in range(2 * MOST_LOGGED_STEPS)], X)
    assert sizes == [X.nbytes // 2 + 8000] * 2 + [8000] * 2


def test_workers_that_cannot_reach_each_other_get_one_message(workers, monkeypatch):
    async def cut_off(*_):
        return actors.Failure(actors.Unreachable())

    monkeypatch.setattr(actors.WorkerStore, "_ask", cut_off)
    with pytest.raises(dy.DyadicaError, match=team.LOST):
        on_blocks(workers(2), thirty_steps)


def test_a_process_that_is_killed_in_mid_step_changes_no_bit(client, monkeypatch, notes):
    model = dy.NMF(3, max_iter=12, tol=0, random_state=0, client=client)
    expected, victim = factors(model.fit(counts(60, 6000))), min(client.run(os.getpid).values())
    plain_sum = RemoteBlocks.sum

    def deadly(block, step, *arguments):
        statistics = step(block, *arguments)
        if arguments and getattr(arguments[0], "iteration", 0) == 7 and os.getpid() == victim:
            os.kill(victim, signal.SIGKILL)
        return statistics

    monkeypatch.setattr(RemoteBlocks, "sum", lambda data, *step: plain_sum(data, deadly, *step))
    assert_array_equal(factors(model.fit(counts(60, 6000))), expected)
    assert "took its blocks over" in notes()
    assert "again" not in notes()
    client.wait_for_workers(2)
