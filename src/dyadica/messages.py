"""How every layer speaks to the user: errors, notes and progress."""

import logging
import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from numbers import Integral, Real

log = logging.getLogger("dyadica")
QUIET_SECONDS = 0.5
_silent = ContextVar("silent", default=False)
_records: ContextVar[tuple[list[str], ...]] = ContextVar("records", default=())


class DyadicaError(ValueError):
    """A fault in the user's data or settings, with a message that says how to mend it."""


def _say(level: int, text: str) -> None:
    if _silent.get():
        return
    log.log(level, text)
    for record in _records.get():
        record.append(text)


@contextmanager
def recording() -> Iterator[list[str]]:
    """Collect this thread's notes and warnings, so that a model can say how it was made."""
    said: list[str] = []
    token = _records.set((*_records.get(), said))
    try:
        yield said
    finally:
        _records.reset(token)


@contextmanager
def silenced() -> Iterator[None]:
    """For work on one piece of many, whose notes would repeat."""
    token = _silent.set(True)
    try:
        yield
    finally:
        _silent.reset(token)


def note(text: str) -> None:
    """Say what was chosen. The command line prints it; Python logs it at level INFO."""
    _say(logging.INFO, text)


def warn(text: str) -> None:
    """Say what was left out or replaced. Python shows it too, unless logging says otherwise."""
    _say(logging.WARNING, text)


def counted(count: int, noun: str) -> str:
    """A count with its noun in the right number: "1 row", "2,000 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if not any(value == choice for choice in choices):
        raise DyadicaError(f"{name} must be one of {', '.join(map(str, choices))}; got {value!r}.")


def check_integer(name: str, value: object, low: int = 1, high: float = float("inf")) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        bounds = f"{low} or more" if high == float("inf") else f"from {low} to {high:,}"
        raise DyadicaError(f"{name} must be a whole number, {bounds}; got {value!r}.")


def check_number(
    name: str, value: object, low: float = 0, high: float = sys.float_info.max
) -> None:
    if not isinstance(value, Real) or not low <= float(value) <= high:
        bounds = f"{low:g} or more" if high == sys.float_info.max else f"from {low:g} to {high:g}"
        raise DyadicaError(f"{name} must be a number, {bounds}; got {value!r}.")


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
