"""Commands that name, merge, split and drop topics or clusters."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from dyadica.cli import options, results
from dyadica.cli.application import command, shared
from dyadica.cli.options import ModelPath
from dyadica.cli.results import Output, Results
from dyadica.messages import InputError

if TYPE_CHECKING:
    import polars as pl

    from dyadica.tasks.documents.task import DocumentTask

MOST_INDENT = 40


def _numbers(task: "DocumentTask", texts: list[str]) -> list[int]:
    parts = (part for text in texts for part in options.listed(text))
    return [options.whole_number(part, f"A {task.group}'s number") for part in parts]


@command()
def rename(
    model: ModelPath,
    names: Annotated[
        list[str],
        Argument(
            metavar="NUMBER=NAME|FILE",
            help="An empty name brings back the default. FILE, CSV or JSON, has numbers and names.",
        ),
    ],
    encoding: options.Encoding = None,
    save: Results = shared(results.rewriting),
    show: Output = shared(results.printing),
) -> None:
    """Name topics or clusters. This rewrites MODEL, unless -o names another file."""
    task = results.opened_documents(model)
    for text in names:
        is_pair = text.partition("=")[0].strip().isdecimal()
        if not is_pair and (text == "-" or Path(text).suffix or Path(text).is_file()):
            results.check_target(save.model, [Path(text)])
            task.rename(Path(text), encoding=encoding or "utf-8")
        else:
            number, name = options.pair(text, "A name", "3=Space")
            task.rename({options.whole_number(number, f"A {task.group}'s number"): name})
    save(task)
    show(task.words())


@command()
def merge(
    model: ModelPath,
    topics: Annotated[
        list[str] | None, Argument(metavar="TOPIC", help="Numbers. The first takes in the others.")
    ] = None,
    to: Annotated[
        int | None, Option(metavar="N", help="Instead, merge along the tree until N remain.")
    ] = None,
    save: Results = shared(results.rewriting),
    _: None = shared(options.threading),
    show: Output = shared(results.printing),
) -> None:
    """Merge topics or clusters. This rewrites MODEL, unless -o names another file."""
    if bool(topics) == (to is not None):
        raise InputError("Give either the numbers to merge, or --to.")
    task = results.opened_documents(model)
    save(task.merge(_numbers(task, topics or [])) if to is None else task.cut(to))
    show(task.words())


@command()
def split(
    model: ModelPath,
    topics: Annotated[list[str], Argument(metavar="TOPIC", help="Numbers, each to be split.")],
    into: Annotated[int, Option(metavar="N", help="The number of parts.")] = 2,
    save: Results = shared(results.rewriting),
    _: None = shared(options.threading),
    show: Output = shared(results.printing),
) -> None:
    """Split topics or clusters. This rewrites MODEL, unless -o names another file."""
    task = results.opened_documents(model)
    for number in dict.fromkeys(_numbers(task, topics)):
        task.split(number, into)
    save(task)
    show(task.words())


@command()
def drop(
    model: ModelPath,
    topics: Annotated[list[str], Argument(metavar="TOPIC", help="Numbers.")],
    save: Results = shared(results.rewriting),
    _: None = shared(options.threading),
    show: Output = shared(results.printing),
) -> None:
    """Drop topics or clusters. This rewrites MODEL, unless -o names another file."""
    task = results.opened_documents(model)
    save(task.drop(_numbers(task, topics)))
    show(task.words())


def _drawn(task: "DocumentTask", n: int) -> "pl.DataFrame":
    """Each group under the one that takes it in, with the number that remain once it has."""
    import polars as pl

    joins = task.tree()
    branches: dict[int, list[int]] = {}
    for kept, merged in joins.select(task.group, "merged").rows():
        branches.setdefault(kept, []).append(merged)

    def lines() -> Iterator[tuple[int, str]]:
        waiting = [(joins[task.group][-1] if len(joins) else task.numbers[0], "", "")]
        while waiting:
            number, lead, indent = waiting.pop()
            yield number, f"{lead[-MOST_INDENT:]}{number}"
            for place, branch in enumerate(reversed(branches.get(number, []))):
                marks = ("|- ", "|  ") if place else ("`- ", "   ")
                waiting.append((branch, indent + marks[0], indent + marks[1]))

    table = pl.DataFrame(list(lines()), [task.group, "tree"], orient="row")
    steps = joins.select(pl.col("merged").alias(task.group), pl.col("k").alias("merged at"))
    for more in steps, task.words(n):
        table = table.join(more, on=task.group, how="left", maintain_order="left")
    return table.drop(task.group).rename({"tree": task.group})


@command()
def tree(
    model: ModelPath,
    n: Annotated[int, options.how_many("words")] = 5,
    show: Output = shared(results.exporting),
) -> None:
    """Show which topics or clusters belong together. `merge --to` cuts this tree."""
    task = results.opened_documents(model)
    show(_drawn(task, n) if show.form == "table" else task.tree())
