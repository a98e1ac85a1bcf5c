"""The model in service, and a thread that replaces it when its file changes."""

import ctypes
import gc
import logging
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from dyadica.messages import DamagedFileError, DyadicaError
from dyadica.server.metrics import Metrics
from dyadica.server.settings import Settings

if TYPE_CHECKING:
    from dyadica.server.loading import Loaded

log = logging.getLogger("dyadica.server")
CHECK_SECONDS = 0.25
RETRY_SECONDS = 60  # after a failure that may not lie in the file, such as a lack of memory
Stamp = tuple[int, ...] | None


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _check_stands_in(new: "Loaded", old: "Loaded") -> None:
    """Requests that the old model answers must not begin to fail."""
    lacking = [
        f"/{name}"
        for name, route in old.routes.items()
        if name not in new.routes or new.routes[name].decoder.type is not route.decoder.type
    ]
    if old.task.holds_data and not new.task.holds_data:
        lacking.append("data")
    if lacking:
        raise DyadicaError(
            f"The new {new.task.kind} model lacks the {lacking[0]} of the one in service. "
            "Restart the server to change to it."
        )


def _give_back_memory() -> None:
    gc.collect()
    with suppress(OSError, AttributeError, TypeError):  # only glibc has it
        ctypes.CDLL(None).malloc_trim(0)


class Watcher:
    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self.current: Loaded | None = None
        self.problem: str | None = None  # why the file, as it is now, is not in service
        self._settings = settings
        self._path = Path(settings.path).expanduser()
        self._metrics = metrics
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._tried = threading.Event()
        self._stopping = threading.Event()

    def start(self) -> None:
        with self._lock:
            if self._thread is None:
                self._stopping.clear()
                self._thread = threading.Thread(
                    target=self._watch, name="dyadica-watch", daemon=True
                )
                self._thread.start()

    def stop(self) -> None:
        with self._lock:
            self._stopping.set()
            if self._thread is not None:
                self._thread.join()
            self._thread = None

    def first(self) -> "Loaded | None":
        """Wait until the file has been tried once."""
        self.start()
        self._tried.wait()
        return self.current

    def _watch(self) -> None:
        seen: Stamp = ()
        retry_at = float("inf")
        while not self._stopping.is_set():
            stamp = _stamp(self._path)
            if stamp != seen or time.monotonic() > retry_at:
                seen = stamp
                is_settled = self._try_file()
                retry_at = float("inf") if is_settled else time.monotonic() + RETRY_SECONDS
                self._tried.set()
                self._stopping.wait(CHECK_SECONDS)  # for requests that still hold the old model
                _give_back_memory()
            else:
                self._stopping.wait(CHECK_SECONDS)

    def _replace(self) -> None:
        # Not before: a process that has used Polars cannot fork.
        from dyadica.server.loading import load

        start = time.monotonic()
        new = load(self._settings)
        if self.current is not None:
            _check_stands_in(new, self.current)
        self.current = new
        self.problem = None
        seconds = time.monotonic() - start
        log.info("Serving revision %s of %s, ready in %.1f s.", new.revision, self._path, seconds)

    def _try_file(self) -> bool:
        """Whether trying the same file again would be of no use."""
        try:
            self._replace()
        except BaseException as error:  # Polars's panics are no Exception
            is_known = isinstance(error, DyadicaError | OSError)
            self.problem = (
                str(error) if is_known else f"Loading failed with {type(error).__name__}."
            )
            if self.current is not None or not is_known:
                log.error("The model was not replaced. %s", self.problem, exc_info=not is_known)
            self._metrics.count_load(succeeded=False)
            return isinstance(error, DamagedFileError)
        self._metrics.count_load(succeeded=True)
        return True

    @property
    def public_problem(self) -> str | None:
        """Without the file's folder."""
        return self.problem and self.problem.replace(str(self._path), self._path.name)
