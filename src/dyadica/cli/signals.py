"""Being told to stop, as by `timeout`, `docker stop` or a terminal that closes."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

ENDINGS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Unwind as for Ctrl-C, which deletes half-written output, and then die of the signal.

    A signal that is already handled or ignored, as under `nohup`, is left so.
    """
    in_main_thread = threading.current_thread() is threading.main_thread()
    taken = [
        each for each in ENDINGS if in_main_thread and signal.getsignal(each) == signal.SIG_DFL
    ]
    received: list[int] = []

    def unwind(number: int, _: FrameType | None) -> None:
        if not received:  # `timeout` sends it twice, and the second must not cut the first short
            received.append(number)
            raise KeyboardInterrupt

    for each in taken:
        signal.signal(each, unwind)
    try:
        yield
    finally:
        for each in taken:
            signal.signal(each, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
