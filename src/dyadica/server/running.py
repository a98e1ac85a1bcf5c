"""The application on Uvicorn, in this process or in several."""

import gc
import logging.config
import os
import socket
import sys
import tempfile
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import uvicorn

from dyadica.messages import DyadicaError, InputError
from dyadica.server.guards import is_loopback
from dyadica.server.settings import Settings

if TYPE_CHECKING:
    from starlette.applications import Starlette

SETTINGS_VARIABLE = "DYADICA_WORKER_SETTINGS"
FAILURE = "failure"  # the file in which a worker that cannot start says why
SWITCH_SECONDS = 0.0005  # Python's own 5 ms would let one slow query delay each step of the rest
GRACE_SECONDS = 30
KEEP_ALIVE_SECONDS = 75  # longer than a proxy's usual 60, so that it is the proxy that closes
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s [%(process)d] %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "loggers": {
        name: {"handlers": ["stderr"], "level": "INFO", "propagate": False}
        for name in ("uvicorn", "dyadica.server")
    },
}


def _tune_interpreter() -> None:
    """The process is ours, as a mounted application's is not."""
    sys.setswitchinterval(SWITCH_SECONDS)
    for name in "dyadica.server.loading", "dyadica.engine.cpu":
        import_module(name)
    gc.freeze()  # or freeing an old model would stop all requests to look through these


def _warm_application(settings: Settings) -> "Starlette":
    from dyadica.server.application import application

    _tune_interpreter()
    app = application(settings)
    if app.state.watcher.first() is None:
        raise DyadicaError(app.state.watcher.problem)
    return app


def worker_application() -> "Starlette":
    """Uvicorn calls this in each process that it spawns."""
    settings = msgspec.json.decode(os.environ[SETTINGS_VARIABLE], type=Settings)
    try:
        return _warm_application(settings)
    except DyadicaError as error:
        Path(str(settings.shared_folder)).with_name(FAILURE).write_text(str(error), "utf-8")
        sys.exit(uvicorn.config.STARTUP_FAILURE)


def _check_free(host: str, port: int) -> None:
    """Before the model is loaded, which may take a minute."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise DyadicaError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None


def run(settings: Settings, host: str, port: int, workers: int) -> None:
    """Serve until a signal says to stop."""
    if settings.token is None and not is_loopback(host):
        raise InputError(
            f"Others could reach {host!r}, and replies reveal histories and documents. Set a token "
            "in DYADICA_TOKEN, or name a file that holds one with --token-file."
        )
    _check_free(host, port)
    settings = replace(settings, hosts=(*settings.hosts, host))

    def listen(app: "Starlette | str") -> None:
        uvicorn.run(
            app,
            factory=isinstance(app, str),
            host=host,
            port=port,
            workers=workers,
            ws="none",
            log_config=LOGGING,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=GRACE_SECONDS,
            timeout_worker_healthcheck=60,
        )

    if workers == 1:
        logging.config.dictConfig(LOGGING)
        listen(_warm_application(settings))
        return
    from dyadica.server.metrics import FOLDER_VARIABLE
    from dyadica.store.model_file import ModelFile

    ModelFile(settings.path).close()  # one message, and not one from each worker
    with tempfile.TemporaryDirectory(prefix="dyadica-serve-") as folder:
        for name in "arrays", "metrics":
            Path(folder, name).mkdir()
        shared = replace(settings, shared_folder=str(Path(folder, "arrays")))
        os.environ[SETTINGS_VARIABLE] = msgspec.json.encode(shared).decode()
        os.environ[FOLDER_VARIABLE] = str(Path(folder, "metrics"))
        listen(f"{__name__}:{worker_application.__name__}")
        if (failure := Path(folder, FAILURE)).exists():
            raise DyadicaError(failure.read_text("utf-8"))
