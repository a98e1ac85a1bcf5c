"""A progress bar for long work."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

QUIET_SECONDS = 0.5


@contextmanager
def progress(label: str, total: int | None, shown: bool) -> Iterator[Callable[[str], None]]:
    """Yield a function that advances a bar, which appears on a terminal once work drags on."""
    started, done, bar = time.monotonic(), 0, None
    shown = shown and sys.stderr is not None and sys.stderr.isatty()

    def advance(status: str) -> None:
        nonlocal done, bar
        done += 1
        if bar is None and shown and time.monotonic() - started > QUIET_SECONDS:
            from rich.console import Console
            from rich.progress import Progress

            bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
            bar.add_task(label, total=total)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done, description=f"{label} {status}")

    with ExitStack() as stack:
        yield advance
