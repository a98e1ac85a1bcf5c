"""Polars's threads do not survive `fork`, and a child that waits for them hangs for ever."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from dyadica.messages import DyadicaError

POLARS_THREAD = r"polars-\d"
_parent_had_threads = _is_stranded = False


def _before_fork() -> None:
    global _parent_had_threads
    _parent_had_threads = "polars" in sys.modules
    with suppress(OSError):  # where threads cannot be listed, assume the worst
        names = [(task / "comm").read_text() for task in Path("/proc/self/task").iterdir()]
        _parent_had_threads = any(re.match(POLARS_THREAD, name) for name in names)


def _in_child() -> None:
    global _is_stranded
    _is_stranded |= _parent_had_threads


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)


def check_not_forked() -> None:
    if _is_stranded:
        raise DyadicaError(
            "This process was forked from one that had used Polars, which would now hang. Start "
            'processes with multiprocessing.get_context("spawn"), or use threads: a model is safe '
            "to query from many."
        )
