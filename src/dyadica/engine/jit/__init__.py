"""How a kernel's source becomes machine code, and how that is kept and loaded."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

avoids_numba = False


@contextmanager
def avoiding_numba() -> Iterator[None]:
    """For a process that answers one query. Kernels load far sooner, and each call costs more."""
    global avoids_numba
    before, avoids_numba = avoids_numba, sys.platform == "linux"  # the one system that is tested
    try:
        yield
    finally:
        avoids_numba = before
