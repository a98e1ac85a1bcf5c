"""The options that choose an encoder."""

from typing import Annotated

from typer import Option

from dyadica.cli.options import Options


def encoding_texts(
    embed: Annotated[
        bool,
        Option("--embed", help="Also compare texts by meaning. Downloads a small encoder once."),
    ] = False,
    encoder: Annotated[
        str | None,
        Option(
            metavar="NAME|FOLDER",
            help="english, multilingual, a name on the hub, or a folder. Implies --embed.",
        ),
    ] = None,
) -> Options:
    if encoder is not None:
        return {"embed": encoder}
    return {"embed": True} if embed else {}
