"""Who is answered. Replies reveal people's histories and documents."""

import hmac
import re
from functools import lru_cache
from hashlib import sha256
from ipaddress import IPv4Address, IPv6Address, ip_address

from starlette.types import Scope

from dyadica.server.errors import RefusalError
from dyadica.server.settings import Settings

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d*)?")


@lru_cache(maxsize=64)
def _address(name: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(name)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def is_loopback(name: str) -> bool:
    address = _address(name)
    return name.lower() == "localhost" if address is None else address.is_loopback


@lru_cache(maxsize=64)
def _name_in(host: str) -> str:
    """Without its port."""
    parts = _HOST.fullmatch(host.lower())
    return "" if parts is None else (parts[1] or parts[2]).removesuffix(".")


class Guard:
    def __init__(self, settings: Settings) -> None:
        self._names = set(map(_name_in, settings.hosts)) - {""}
        self._digest = None if settings.token is None else sha256(settings.token.encode()).digest()

    def _check_host(self, host: str) -> None:
        """A web page can point a name of its own at this machine, and so pass for its origin."""
        name = _name_in(host)
        if name in self._names or is_loopback(name):
            return
        if self._digest is None or _address(name) is None:
            raise RefusalError(
                421,
                "This server does not go by that name. Start it with --allow-host NAME.",
                "Host",
            )

    def _check_token(self, scope: Scope, authorization: bytes) -> None:
        if self._digest is None:
            address = _address((scope.get("server") or ("",))[0])
            if address is not None and not address.is_loopback:
                raise RefusalError(403, "Without a token, this server answers only on loopback.")
            return
        scheme, _, token = authorization.partition(b" ")
        # Digests, so that not even the token's length shows in the time.
        is_right = hmac.compare_digest(sha256(token.strip()).digest(), self._digest)
        if not is_right or scheme.lower() != b"bearer":
            message = "Send the server's token, as Authorization: Bearer TOKEN."
            raise RefusalError(401, message, "Authorization", {"WWW-Authenticate": "Bearer"})

    def check(self, scope: Scope, needs_token: bool) -> None:
        headers: dict[bytes, bytes] = dict(scope["headers"])
        host = headers.get(b"host", b"")
        self._check_host(host.decode("latin-1"))
        origin = headers.get(b"origin")
        if origin is not None and origin.partition(b"://")[2].lower() != host.lower():
            raise RefusalError(403, "Pages of another origin may not call this server.", "Origin")
        if needs_token:
            self._check_token(scope, headers.get(b"authorization", b""))
