"""Commands for any kind of model."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import dyadica
from dyadica.cli import options
from dyadica.cli.options import ModelPath, Options, Output, SaveTo, Sources, command, shared
from dyadica.cli.recommending import Titles
from dyadica.messages import DyadicaError


def _print_version(asked: bool) -> None:
    if asked:
        print(f"dyadica {dyadica.__version__}")
        raise typer.Exit


@options.app.callback()
def _about(
    _: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Find topics in documents and tastes in purchases, from raw files. Try: dyadica demo"""


@command()
def update(
    model: ModelPath,
    sources: Sources,
    output: SaveTo = None,
    titles: Titles = None,
    for_documents: Options = shared(options.document_columns),
    for_events: Options = shared(options.event_columns),
    _: None = shared(options.threading),
    show: Output = shared(options.printing),
) -> None:
    """Add documents or events to a model, in its own file unless -o names another."""
    options.check_target(output or model, titles, *sources)
    task, for_events = options.opened(model, "update"), for_events | options.given(titles=titles)
    own = for_events if task.kind == "recommender" else for_documents
    if foreign := (for_events | for_documents).keys() - own.keys():
        raise DyadicaError(
            f"--{min(foreign).replace('_', '-')} does not apply to a {task.kind} model."
        )
    options.Results(output or model)(task.update(sources, **own))
    show(task.words() if hasattr(task, "words") else task.info())


@command()
def info(model: ModelPath, show: Output = shared(options.printing)) -> None:
    """Say what a model file holds, and how it was made."""
    show(dyadica.load(model).info())


@command()
def show(
    model: ModelPath,
    what: Annotated[
        Literal["words", "documents", "coherence", "candidates", "tastes", "trials"],
        Argument(help="What to list."),
    ] = "words",
    n: Annotated[
        int | None, Option("-n", min=1, help="How many words, documents or items for each.")
    ] = None,
    relevance: Annotated[
        float | None, Option(help="For words: from 1, the most probable, to 0, the most exclusive.")
    ] = None,
    export: Output = shared(options.exporting),
) -> None:
    """List a model's words, documents, coherence or tastes, or what "auto" tried."""
    export.protect(model)
    if (relevance is not None and what != "words") or (n and what in ("candidates", "trials")):
        raise DyadicaError(
            f"{'-n' if relevance is None else '--relevance'} does not apply to {what}."
        )
    export(getattr(options.opened(model, what), what)(**options.given(n=n, relevance=relevance)))


@command()
def demo() -> None:
    """Try dyadica on a small sample that is made up."""
    sample, show = Path(dyadica.__file__).with_name("sample"), Output("table")
    print(
        "All data here is made up.\n\n1. Topics in 40 short articles, on six themes\n", flush=True
    )
    topics = dyadica.Topics(6).fit(sample / "articles.csv")
    show(topics.words(7))
    text = "The telescope caught a comet passing Jupiter."
    print(f"\n2. The mixture of a new text: {text!r}\n", flush=True)
    show(topics.apply([text]).drop("id"))

    print("\n3. A bookshop's recommendations for customer c07\n", flush=True)
    shop = dyadica.Recommender().fit(sample / "purchases.csv", titles=sample / "books.csv")
    show(shop.recommend("c07", n=3))
    print("\n4. Customers who bought 'The Salt Orbit' also bought\n", flush=True)
    show(shop.related("The Salt Orbit", n=3))
    print(f"\nThe sample's files are in {sample}")
    print("Next, try your own: dyadica topics FOLDER, or dyadica train ORDERS.csv")
