"""The command that serves a model over HTTP."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from dyadica.cli.application import command
from dyadica.cli.encoders import ModelEncoder
from dyadica.cli.options import ModelPath
from dyadica.server import check_installed
from dyadica.server.settings import Settings


def _token(file: Path | None) -> str | None:
    """Never an option, which anyone could read in the list of processes."""
    if file is None:
        return os.environ.get("DYADICA_TOKEN", "").strip() or None
    from dyadica.io.files import read_text

    return read_text(file, "utf-8").strip()


@command()
def serve(
    model: ModelPath,
    host: Annotated[
        str, Option(help="The address to listen on. Any but loopback needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    workers: Annotated[
        int, Option(min=1, max=256, help="Processes, which share the model's arrays.")
    ] = 1,
    token_file: Annotated[
        Path | None, Option(help="Holds the token that requests need; by default, DYADICA_TOKEN.")
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A name by which clients call this server; may be repeated."),
    ] = None,
    max_body: Annotated[
        int, Option(metavar="BYTES", min=1, help="The size of the largest request.")
    ] = Settings.max_body,
    max_waiting: Annotated[
        int, Option(metavar="N", min=0, help="Requests that may wait in a worker; more get a 503.")
    ] = Settings.max_waiting,
    encoder: ModelEncoder = None,
) -> None:
    """Answer queries over HTTP, and follow MODEL as it is replaced."""
    check_installed()
    from dyadica.server.running import run

    hosts = tuple(allow_host or ())
    settings = Settings(
        str(model),
        _token(token_file),
        hosts,
        max_body=max_body,
        max_waiting=max_waiting,
        encoder=encoder,
    )
    run(settings, host, port, workers)
