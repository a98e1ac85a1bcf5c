"""What the tests of Dask share."""

import numpy as np
from scipy import sparse


def counts(rows=120, columns=70):
    random = np.random.default_rng(0)
    rates = random.gamma(0.3, 1, (rows, 3)) @ random.gamma(0.5, 2, (3, columns))
    return sparse.csr_array(random.poisson(rates).astype(float))


def factors(model):
    return next(
        getattr(model, name)
        for name in ("components_", "means_", "cluster_centers_")
        if hasattr(model, name)
    )


def in_this_process(workers=1, threads=1, protocol="tcp://"):
    """A client whose workers start at once, and by default still speak through sockets."""
    import distributed

    return distributed.Client(
        processes=False,
        protocol=protocol,
        n_workers=workers,
        threads_per_worker=threads,
        memory_limit=0,
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        host="127.0.0.1" if protocol == "tcp://" else None,
        set_as_default=False,
    )
