"""Reaching a Dask cluster or starting one, with a plain message where it cannot do our work."""

import atexit
import logging
import multiprocessing
import os
import time

import dask
import distributed

from dyadica.engine import threads
from dyadica.engine.devices import Cluster
from dyadica.messages import DyadicaError

PATIENCE_SECONDS = 30

LOCAL_SETTINGS = {
    # Dask's workers hand freed memory back at once, so each step would fault its pages in anew.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    # These feed a dashboard, which there is not, and cost an idle cluster a tenth of a core.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
}

_opened: dict[str, distributed.Client] = {}  # by address, kept for later fits
_has_dyadica: set[str] = set()  # the addresses of schedulers and workers that have been asked


def _is_starting_worker() -> bool:
    """Whether this is a new worker, which runs the user's script again as it imports it."""
    process = multiprocessing.current_process()
    return getattr(process, "_inheriting", False) and process.name.startswith("Dask Worker")


def _start_local_cluster() -> distributed.LocalCluster:
    if _is_starting_worker():
        os._exit(1)  # quietly: the process that started it gives the one message
    try:
        with dask.config.set(LOCAL_SETTINGS):
            cluster = distributed.LocalCluster(
                n_workers=threads.get_threads(),
                threads_per_worker=1,
                processes=True,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
                memory_limit=0,
                silence_logs=logging.CRITICAL,
            )
    except RuntimeError:
        raise DyadicaError(
            'The workers of client="local" did not start. Each imports your script, so keep its '
            'work in a file, under `if __name__ == "__main__":`.'
        ) from None
    atexit.register(cluster.close)
    return cluster


def connect(cluster: Cluster) -> distributed.Client:
    address = cluster.address
    for client in cluster.client, _opened.get(address):
        if client is not None and client.status == "running":
            return client
    scheduler = _start_local_cluster() if address == "local" else address
    try:
        _opened[address] = distributed.Client(
            scheduler,
            timeout=10,
            set_as_default=False,
            direct_to_workers=address == "local" or None,
        )
    except (OSError, ValueError) as error:
        raise DyadicaError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    atexit.register(_opened[address].close)
    return _opened[address]


def _check_installed(client: distributed.Client, workers: list[str]) -> None:
    """The scheduler needs dyadica too, as it unpickles the tasks."""

    def import_error() -> str:  # a nested function travels by value, and so needs no dyadica
        from importlib import import_module

        try:
            import_module("dyadica")
        except ImportError as error:
            return str(error)
        return ""

    errors = {}
    if (scheduler := client.scheduler.address) not in _has_dyadica:
        errors[scheduler] = client.run_on_scheduler(import_error)
    if new := [worker for worker in workers if worker not in _has_dyadica]:
        errors |= client.run(import_error, workers=new, on_error="ignore")
    _has_dyadica.update(address for address, error in errors.items() if not error)
    if lacking := [address for address, error in errors.items() if error]:
        raise DyadicaError(
            f"dyadica cannot be imported in {len(lacking)} of the cluster's processes, such as "
            f"{lacking[0]}: {errors[lacking[0]]}. Install it for the scheduler and every worker."
        )


def workers_of(client: distributed.Client) -> list[str]:
    # Not `wait_for_workers`: if a local cluster has just lost one, it then fails to close.
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (workers := sorted(client.nthreads())):
        if time.monotonic() > deadline:
            raise DyadicaError("The Dask cluster has no workers.")
        time.sleep(0.1)
    _check_installed(client, workers)
    return workers
