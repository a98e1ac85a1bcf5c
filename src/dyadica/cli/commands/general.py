"""Commands for any kind of model."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import dyadica
from dyadica.cli import application, options, results
from dyadica.cli.application import command, shared
from dyadica.cli.commands.recommending import Items, Never, Titles
from dyadica.cli.dry_run import DryRun, show_reading_for
from dyadica.cli.encoders import ModelEncoder, Vectors
from dyadica.cli.options import ModelPath, Options
from dyadica.cli.results import Output, Results
from dyadica.messages import InputError

# The method that `show` calls by default when it is given options, which `overview` takes none of.
LISTINGS = {"recommender": "tastes", "parts": "parts", "communities": "describe"}


def _print_version(asked: bool) -> None:
    if asked:
        print(f"dyadica {dyadica.__version__}")
        raise typer.Exit


@application.app.callback()
def _about(
    _: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Find topics in documents and tastes in purchases, from raw files. Try: dyadica demo"""


@command()
def update(
    model: ModelPath,
    sources: Annotated[
        list[Path] | None,
        Argument(metavar="SOURCE", help="Files, folders or globs; - for standard input."),
    ] = None,
    items: Items = None,
    titles: Titles = None,
    never: Never = None,
    refit: Annotated[
        bool, Option("--refit", help="For a recommender: learn everything afresh.")
    ] = False,
    vectors: Vectors = None,
    encoder: ModelEncoder = None,
    dry_run: DryRun = False,
    save: Results = shared(results.rewriting),
    for_documents: Options = shared(options.documents_to_add),
    for_events: Options = shared(options.event_columns),
    for_edges: Options = shared(options.edge_columns),
    _layout: None = shared(options.any_layout),
    _: None = shared(options.threading),
    show: Output = shared(results.printing),
) -> None:
    """Add documents, events or edges. This rewrites MODEL, unless -o names another file."""
    task = results.loaded(model, encoder)
    add_to = results.method_of(task, "update", model)
    for_shop = options.given(items=items, titles=titles, never=never, refit=refit or None)
    for_events |= for_shop
    for_documents |= options.given(vectors=vectors)
    reading = {"recommender": for_events, "communities": for_edges}.get(task.kind, for_documents)
    options.refuse(
        (for_documents | for_events | for_edges).keys() - reading, f"to a {task.kind} model"
    )
    if not sources and (dry_run or not for_shop):
        raise InputError("Name the SOURCE to add.")
    if sources and dry_run:
        reading = {
            name: value for name, value in reading.items() if name not in (*for_shop, "vectors")
        }
        show_reading_for(task, sources, task.state.origin.reading_options | reading, show)
        return
    before = task.state
    add_to(sources or None, **reading)
    if task.state is not before or save.model != model:
        save(task)
    show(task.info() if task.kind == "recommender" else task.overview())


@command()
def info(model: ModelPath, show: Output = shared(results.exporting)) -> None:
    """Say what a model file holds, and how it was made."""
    show(dyadica.load(model).info())


@command()
def show(
    model: ModelPath,
    what: Annotated[
        Literal["words", "documents", "coherence", "candidates", "tastes", "trials"] | None,
        Argument(metavar="WHAT", help="By default, its words, tastes, parts or communities."),
    ] = None,
    n: Annotated[int | None, options.how_many("words, documents, items or members")] = None,
    relevance: Annotated[
        float | None, Option(help="For words: from 1, the most probable, to 0, the most exclusive.")
    ] = None,
    export: Output = shared(results.exporting),
) -> None:
    """List what a model found, or what "auto" tried."""
    task, asked = dyadica.load(model), options.given(n=n, relevance=relevance)
    default = LISTINGS.get(task.kind, "words") if asked else "overview"
    listing = results.method_of(task, what or default, model)
    where = f"to {what}" if what else f"to a {task.kind} model"
    options.refuse(asked.keys() - application.parameters_of(listing), where)
    export(listing(**asked))
