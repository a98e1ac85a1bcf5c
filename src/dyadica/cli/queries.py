"""Starting quickly, for the commands that answer a query and leave."""

import atexit
import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

QUERIES = ("search", "recommend", "related", "apply", "predict")
OBJECTS_A_COLLECTION = 1_000_000  # more than all the imports make


@contextmanager
def starting_quickly(arguments: Sequence[str]) -> Iterator[None]:
    """Spare a query Numba, and the search for garbage among the objects of its imports."""
    if not arguments or arguments[0] not in QUERIES or {"--all", "--scheduler"} & {*arguments}:
        yield
        return
    from dyadica.engine.jit import avoiding_numba

    atexit.register(gc.freeze)  # Python would search them all again as it ends
    thresholds = gc.get_threshold()
    gc.set_threshold(OBJECTS_A_COLLECTION)
    try:
        with avoiding_numba():
            yield
    finally:
        gc.set_threshold(*thresholds)
