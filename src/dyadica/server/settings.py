"""What a server is told, and the limits that it keeps."""

import re
from dataclasses import dataclass, field

from dyadica.messages import InputError, check_integer

MOST_RESULTS = 1000  # n
MOST_QUERIES = 1000  # users, texts or rows in a batch
MOST_ROWS = 100_000  # n times the queries, or pairs to predict
MOST_IN_CART = 200
MOST_FILTERED = 100_000  # ids to allow or to deny
MOST_CONDITIONS = 1000  # values in `where`
LONGEST_NAME = 1000  # characters of an id, a title or a value
BODY_SECONDS = 10
THREADS = 8
SHORTEST_TOKEN = 16


@dataclass(frozen=True)
class Settings:
    path: str
    token: str | None = field(default=None, repr=False)
    hosts: tuple[str, ...] = ()
    guarded: bool = True
    max_body: int = 2_000_000
    max_waiting: int = 64
    encoder: object = None  # as for `load`
    shared_folder: str | None = None  # where several workers keep their one copy of the arrays

    def __post_init__(self) -> None:
        check_integer("max_body", self.max_body)
        check_integer("max_waiting", self.max_waiting, 0)
        if not self.guarded and (self.token is not None or self.hosts):
            raise InputError("With guarded=False, no token or host is checked. Leave them out.")
        if self.token is not None and not re.fullmatch(f"[!-~]{{{SHORTEST_TOKEN},}}", self.token):
            raise InputError(
                f"A token needs at least {SHORTEST_TOKEN} ASCII characters, and no space. "
                "`openssl rand -hex 32` makes one."
            )
