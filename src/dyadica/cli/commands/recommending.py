"""Commands for users and items."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import dyadica
from dyadica.cli import options, results
from dyadica.cli.application import command, shared
from dyadica.cli.conditions import parse_where
from dyadica.cli.dry_run import DryRun, show_reading
from dyadica.cli.encoders import encoding_texts
from dyadica.cli.options import Count, ModelPath, Options, Sources
from dyadica.cli.results import Output, Results
from dyadica.messages import InputError
from dyadica.models.registry import RANKERS, RATERS

MODEL_HELP = f"auto; to rank: {', '.join(RANKERS.models)}; to rate: {', '.join(RATERS.models)}."
Titles = Annotated[Path | None, Option(help="A table of items and their titles.")]
Items = Annotated[
    Path | None,
    Option(metavar="CATALOGUE", help="A table of items: titles, categories, descriptions, prices."),
]
Never = Annotated[
    list[str] | None,
    Option(
        metavar="ITEM",
        help='The model never lists this item; may be repeated. "none" lifts every such bar.',
    ),
]
Repeat = Annotated[bool, Option("--repeat", help="Also recommend what the user already has.")]


@command()
def train(
    sources: Sources,
    model: Annotated[str, Option(help=MODEL_HELP)] = "auto",
    k: Annotated[int | None, Option("-k", help="The number of factors, for a named model.")] = None,
    items: Items = None,
    titles: Titles = None,
    never: Never = None,
    memory: options.Memory = None,
    dry_run: DryRun = False,
    save: Results = shared(results.saving),
    finding: Options = shared(options.event_columns),
    embedding: Options = shared(encoding_texts),
    settings: Options = shared(options.fitting),
    _: None = shared(options.threading),
    show: Output = shared(results.printing),
) -> None:
    """Learn a recommender from purchases, ratings or baskets."""
    if dry_run:
        show_reading(sources, "interactions", finding | {"memory": memory}, show)
        return
    task = dyadica.Recommender(model, **settings | embedding | options.given(n_components=k))
    save(task.fit(sources, items=items, titles=titles, never=never, memory=memory, **finding))
    show(task.tastes(5) if task.state.ranker.model.has_tastes else task.info())


def _items(names: list[str] | None, file: Path | None) -> list[str] | None:
    return (
        None
        if not names and file is None
        else [*(names or ()), *(options.lines_of(file) if file else ())]
    )


def filters(
    allow: Annotated[
        list[str] | None, Option(help="List only such items; may be repeated.")
    ] = None,
    allow_file: Annotated[Path | None, Option(help="The same, an item a line.")] = None,
    deny: Annotated[list[str] | None, Option(help="Never list this item; may be repeated.")] = None,
    deny_file: Annotated[Path | None, Option(help="The same, an item a line.")] = None,
    where: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN=VALUE",
            help='Only items with this in the catalogue, or such as "price<=5"; may be repeated.',
        ),
    ] = None,
    at_most: Annotated[
        int | None, Option(metavar="N", min=1, help="So many items for each value of --per.")
    ] = None,
    per: Annotated[str | None, Option(metavar="COLUMN", help="A column of the catalogue.")] = None,
    vary: Annotated[bool, Option(help="Keep near-identical titles to half of a list.")] = True,
) -> Options:
    return options.given(
        at_most=at_most,
        per=per,
        vary=None if vary else False,
        allow=_items(allow, allow_file),
        deny=_items(deny, deny_file),
        where=parse_where(where) or None,
    )


@command()
def recommend(
    model: ModelPath,
    user: Annotated[list[str] | None, Option(help="A user's id; may be repeated.")] = None,
    item: Annotated[
        list[str] | None, Option(help="An id or title that is in the cart; may be repeated.")
    ] = None,
    everyone: Annotated[bool, Option("--all", help="For every user.")] = False,
    n: Count = 10,
    limits: Options = shared(filters),
    repeat: Repeat = False,
    damp: Annotated[float, Option(help="From 0 to 2: how far to hold bestsellers back.")] = 0.0,
    because: Annotated[bool, Option(help="Name the past items behind each score.")] = True,
    _: None = shared(options.threading),
    show: Output = shared(results.spreading),
) -> None:
    """Recommend items to a user, for a cart, or to everyone."""
    if bool(user or item) == everyone:
        raise InputError("Give --user, --item or both; or else --all.")
    limits |= options.given(n=n, repeat=repeat, damp=damp, because=because)
    task = results.opened(model, dyadica.Recommender)
    if show.scheduler is not None:
        if not everyone:
            raise InputError("--scheduler goes with --all.")
        assert show.path is not None
        dyadica.write_recommendations(task, show.path, client=show.scheduler, **limits)
        return
    show(task.recommend_batches(user or None, items=item or None, **limits))


@command()
def related(
    model: ModelPath,
    names: Annotated[
        list[str] | None,
        Argument(metavar="NAME", help="The ids or titles of some items, a user's id, or a word."),
    ] = None,
    every: Annotated[bool, Option("--all", help="For every item.")] = False,
    together: Annotated[
        bool, Option("--together", help='"Frequently bought together", from baskets.')
    ] = False,
    of: Annotated[Literal["item", "user", "word"] | None, Option(help="What the name is.")] = None,
    n: Count = 10,
    limits: Options = shared(filters),
    retired: Annotated[
        bool, Option("--retired", help="Also list items that have stopped selling.")
    ] = False,
    _: None = shared(options.threading),
    show: Output = shared(results.exporting),
) -> None:
    """List what goes with items, or similar users or words."""
    if bool(names) == every:
        raise InputError("Give some names, or else --all.")
    task = dyadica.load(model)
    if (
        names
        and len(names) == 1
        and not (task.kind == "recommender" or together or limits or retired)
    ):
        show(results.method_of(task, "related", model)(names[0], n, **options.given(of=of)))
        return
    limits |= options.given(together=together, of=of, retired=retired)
    show(results.method_of(task, "related_batches", model)(names or None, n, **limits))


@command()
def export(
    model: ModelPath,
    repeat: Annotated[bool, Option("--repeat", help="Scores as under recommend --repeat.")] = False,
    users: Annotated[bool, Option(help="Include the users' vectors or histories.")] = True,
    show: Output = shared(results.exporting),
) -> None:
    """Write a recommender's vectors or neighbour lists."""
    if show.path is None and show.form == "table":
        raise InputError("Name the file to write, such as -o vectors.parquet.")
    show(results.opened(model, dyadica.Recommender).export(repeat=repeat, users=users))


@command()
def predict(
    model: ModelPath,
    pairs: Annotated[Path, Argument(help="A table of users and items.")],
    user_col: Annotated[str | None, options.column("users")] = None,
    item_col: Annotated[str | None, options.column("items")] = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
    dry_run: DryRun = False,
    _: None = shared(options.threading),
    show: Output = shared(results.exporting),
) -> None:
    """Predict the rating of each pair of a user and an item."""
    from dyadica.io.interactions.events import read_pairs

    finding = options.given(user_col=user_col, item_col=item_col, encoding=encoding, header=header)
    if dry_run:
        show_reading([pairs], "pairs", finding, show)
        return
    task = results.opened(model, dyadica.Recommender)
    table = read_pairs(pairs, **finding)
    show(task.predict(table["user"], table["item"]))
