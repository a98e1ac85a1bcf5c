"""A model over HTTP. The extra `serve` is loaded only when an application is made."""

from collections.abc import Iterable
from importlib.util import find_spec
from os import PathLike, fspath
from typing import TYPE_CHECKING

from dyadica.messages import DyadicaError
from dyadica.server.settings import Settings

if TYPE_CHECKING:
    from starlette.applications import Starlette


def check_installed() -> None:
    if not all(map(find_spec, ("starlette", "uvicorn", "prometheus_client"))):
        raise DyadicaError(
            "This needs the extra 'serve'. Install dyadica again with it, as in "
            'pip install ".[serve]" or "dyadica[serve] @ git+URL".'
        )


def asgi_app(
    path: str | PathLike[str],
    *,
    token: str | None = None,
    hosts: Iterable[str] = (),
    guarded: bool = True,
    max_body: int = Settings.max_body,
    max_waiting: int = Settings.max_waiting,
    encoder: object = None,
) -> "Starlette":
    """The application of `dyadica serve`, to run on any ASGI server or to mount in your own.

    Each process loads the model as its server starts, or else on its first request. So it is safe
    to call this before a server forks its workers.

    Parameters
    ----------
    token
        What requests must send as `Authorization: Bearer TOKEN`. Without one, only those that
        arrive on loopback are answered.
    hosts
        The names that the Host header may have, beside localhost.
    guarded
        False leaves the token, Host and Origin checks to the application that mounts this one.
    max_body
        The most bytes in a request.
    max_waiting
        The most requests that may wait for a thread. Any more get a 503.
    encoder
        As for `load`.
    """
    check_installed()
    from dyadica.server.application import application

    names = (hosts,) if isinstance(hosts, str) else tuple(hosts)
    settings = Settings(fspath(path), token, names, guarded, max_body, max_waiting, encoder)
    return application(settings)
