"""The command that shows dyadica at work, and hands out the files of the docs' examples."""

import shutil
from pathlib import Path
from typing import Annotated

from typer import Option

import dyadica
from dyadica.cli.application import command
from dyadica.cli.results import Output
from dyadica.messages import InputError, log

SAMPLE = Path(dyadica.__file__).with_name("sample")


def _copy_sample(folder: Path) -> None:
    copies = {file: folder / file.name for file in sorted(SAMPLE.glob("*.csv"))}
    for file, copy in copies.items():
        if copy.exists() and copy.read_bytes() != file.read_bytes():
            raise InputError(f"{copy} exists, and is not the sample's. Name another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for file, copy in copies.items():
        if not copy.exists():
            shutil.copyfile(file, copy)
    log.info(f"Copied {', '.join(file.name for file in copies)} to {folder.resolve()}.")


@command()
def demo(
    copy_to: Annotated[
        Path | None, Option(metavar="FOLDER", help="Only copy the sample's files to this folder.")
    ] = None,
) -> None:
    """Try dyadica on a small sample that is made up."""
    if copy_to is not None:
        _copy_sample(copy_to.expanduser())
        return
    show = Output("table")
    print(
        "All data here is made up.\n\n1. Topics in 40 short articles, on six themes\n", flush=True
    )
    topics = dyadica.Topics(6).fit(SAMPLE / "articles.csv")
    show(topics.words(7))
    text = "The telescope caught a comet passing Jupiter."
    print(f"\n2. The mixture of a new text: {text!r}\n", flush=True)
    show(topics.apply([text]).drop("id"))

    print("\n3. A bookshop's recommendations for customer c07\n", flush=True)
    shop = dyadica.Recommender().fit(SAMPLE / "purchases.csv", titles=SAMPLE / "books.csv")
    show(shop.recommend("c07", n=3))
    print("\n4. Customers who bought 'The Salt Orbit' also bought\n", flush=True)
    show(shop.related("The Salt Orbit", n=3))
    print(f"\nThe sample's files are in {SAMPLE}")
    print("To get a copy: dyadica demo --copy-to FOLDER")
    print("Next, try your own: dyadica topics FOLDER, or dyadica train ORDERS.csv")
