"""Commands for users and items."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import dyadica
from dyadica.cli import options, results
from dyadica.cli.application import command, shared
from dyadica.cli.dry_run import DryRun, show_reading
from dyadica.cli.options import Count, ModelPath, Options, Sources
from dyadica.cli.results import Output, Results
from dyadica.messages import InputError
from dyadica.models.registry import RANKERS, RATERS

MODEL_HELP = f"auto; to rank: {', '.join(RANKERS.models)}; to rate: {', '.join(RATERS.models)}."
Titles = Annotated[Path | None, Option(help="A table of items and their titles.")]


@command()
def train(
    sources: Sources,
    model: Annotated[str, Option(help=MODEL_HELP)] = "auto",
    k: Annotated[int | None, Option("-k", help="The number of factors, for a named model.")] = None,
    titles: Titles = None,
    memory: options.Memory = None,
    dry_run: DryRun = False,
    save: Results = shared(results.saving),
    finding: Options = shared(options.event_columns),
    settings: Options = shared(options.fitting),
    _: None = shared(options.threading),
    show: Output = shared(results.printing),
) -> None:
    """Learn a recommender from purchases, ratings or baskets."""
    if dry_run:
        show_reading(sources, "interactions", finding | {"memory": memory}, show)
        return
    task = dyadica.Recommender(model, **settings | options.given(n_components=k))
    save(task.fit(sources, titles=titles, memory=memory, **finding))
    show(task.tastes(5) if task.state.ranker.model.has_tastes else task.info())


def _items(names: list[str] | None, file: Path | None) -> list[str] | None:
    return (
        None
        if not names and file is None
        else [*(names or ()), *(options.lines_of(file) if file else ())]
    )


@command()
def recommend(
    model: ModelPath,
    user: Annotated[list[str] | None, Option(help="A user's id; may be repeated.")] = None,
    item: Annotated[
        list[str] | None, Option(help="An id or title that someone new has; may be repeated.")
    ] = None,
    everyone: Annotated[bool, Option("--all", help="For every user.")] = False,
    n: Count = 10,
    allow: Annotated[
        list[str] | None, Option(help="Recommend only such items; may be repeated.")
    ] = None,
    allow_file: Annotated[Path | None, Option(help="The same, an item a line.")] = None,
    deny: Annotated[
        list[str] | None, Option(help="Never recommend this item; may be repeated.")
    ] = None,
    deny_file: Annotated[Path | None, Option(help="The same, an item a line.")] = None,
    repeat: Annotated[
        bool, Option("--repeat", help="Also recommend what the user already has.")
    ] = False,
    damp: Annotated[float, Option(help="From 0 to 2: how far to hold bestsellers back.")] = 0.0,
    because: Annotated[bool, Option(help="Name the past items behind each score.")] = True,
    _: None = shared(options.threading),
    show: Output = shared(results.spreading),
) -> None:
    """Recommend items to a user, to someone new, or to everyone."""
    if bool(user) + bool(item) + everyone != 1:
        raise InputError("Give one of --user, --item and --all.")
    limits: Options = {
        "allow": _items(allow, allow_file),
        "deny": _items(deny, deny_file),
        "repeat": repeat,
    }
    task = results.opened(model, dyadica.Recommender)
    if show.scheduler is not None:
        if not everyone:
            raise InputError("--scheduler goes with --all.")
        limits |= {"n": n, "damp": damp, "because": because}
        assert show.path is not None
        dyadica.write_recommendations(task, show.path, client=show.scheduler, **limits)
        return
    show(
        task.recommend_batches(
            user or None, n, items=item or None, damp=damp, because=because, **limits
        )
    )


@command()
def related(
    model: ModelPath,
    name: Annotated[str, Argument(help="An item's id or title, a user's id, or a word.")],
    together: Annotated[
        bool, Option("--together", help='"Frequently bought together", from baskets.')
    ] = False,
    of: Annotated[Literal["item", "user", "word"] | None, Option(help="What the name is.")] = None,
    n: Count = 10,
    _: None = shared(options.threading),
    show: Output = shared(results.exporting),
) -> None:
    """List what goes with an item, or similar users or words."""
    if together:
        task = results.opened(model, dyadica.Recommender)
        show(task.related(name, n, together=True, **options.given(of=of)))
    else:
        show(
            results.method_of(dyadica.load(model), "related", model)(
                name, n, **options.given(of=of)
            )
        )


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
