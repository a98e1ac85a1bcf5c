"""Commands for documents."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import dyadica
from dyadica.cli import options
from dyadica.cli.options import (
    Count,
    DateFormat,
    ModelPath,
    Options,
    Output,
    Results,
    Sources,
    command,
    shared,
)
from dyadica.messages import DyadicaError


def topic_count(text: str) -> int | str:
    if text != "auto" and not text.isdecimal():
        raise DyadicaError(f'-k must be a whole number or "auto"; got {text!r}.')
    return text if text == "auto" else int(text)


def _seeds(texts: list[str]) -> dict[str, list[str]]:
    named = (text.rpartition("=") for text in texts)
    return {
        name.strip() or " ".join(options.listed(words)): options.listed(words)
        for name, _, words in named
    }


@command()
def topics(
    sources: Sources,
    k: Annotated[str, Option("-k", help='The number of topics, or "auto".')] = "auto",
    model: Annotated[
        Literal["lda", "nmf", "plsa", "poisson", "lsa"], Option(help="The topic model.")
    ] = "lda",
    n: Annotated[int, Option("-n", min=1, help="How many words to list.")] = 10,
    seed_words: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]WORD,WORD", help="Steer a topic towards these words; may be repeated."
        ),
    ] = None,
    memory: Annotated[
        str | None, Option(help="Stream the files, and stay within this size, such as 2GB.")
    ] = None,
    save: Results = shared(options.saving),
    finding: Options = shared(options.document_columns),
    counting: Options = shared(options.vocabulary),
    settings: Options = shared(options.fitting),
    _: None = shared(options.threading),
    show: Output = shared(options.printing),
) -> None:
    """Find the topics in documents."""
    save.protect(*sources)
    task = dyadica.Topics(
        topic_count(k), model=model, seed_words=_seeds(seed_words or []), **settings
    )
    save(task.fit(sources, memory=memory, **finding, **counting))
    show(task.words(n))


@command()
def apply(
    model: ModelPath,
    sources: Annotated[
        list[Path] | None, Argument(metavar="[SOURCE...]", help="New documents.")
    ] = None,
    finding: Options = shared(options.document_columns),
    _: None = shared(options.threading),
    show: Output = shared(options.spreading),
) -> None:
    """List the mixtures of new documents, or of the fitted documents or users."""
    if show.scheduler is not None:
        task = options.opened(model, "vocabulary")
        dyadica.write_mixtures(task, sources, show.path, client=show.scheduler, **finding)
        return
    show.protect(model, *(sources or ()))
    show(
        options.opened(model, "apply").apply(sources, **finding)
        if sources
        else options.opened(model, "mixtures").mixtures()
    )


@command()
def trends(
    model: ModelPath,
    period: Annotated[
        Literal["auto", "day", "week", "month", "quarter", "year"], Option(help="The step in time.")
    ] = "auto",
    emerging: Annotated[
        bool, Option("--emerging", help="List what is new in recent documents instead.")
    ] = False,
    since: Annotated[
        str | None, Option(help="The date from which documents are recent; implies --emerging.")
    ] = None,
    n: Count = 5,
    date_format: DateFormat = None,
    show: Output = shared(options.exporting),
) -> None:
    """Follow topics over time, or find emerging ones."""
    show.protect(model)
    task = options.opened(model, "trends")
    if emerging or since:
        show(task.emerging(n, since=since, date_format=date_format))
    elif show.form == "table":
        from dyadica.cli.output import by_period

        show(by_period(task.trends(period, date_format=date_format), task.words(4)))
    else:
        show(task.trends(period, date_format=date_format))


@command()
def rename(
    model: ModelPath,
    names: Annotated[
        list[str], Argument(metavar="NUMBER=NAME...", help="An empty name removes one.")
    ],
    show: Output = shared(options.printing),
) -> None:
    """Name topics, in the model file itself."""
    task, pairs = (
        options.opened(model, "rename"),
        [options.pair(name, "A name", "3=Space") for name in names],
    )
    task.rename({int(number) if number.isdecimal() else number: name for number, name in pairs})
    Results(model)(task)
    show(task.words())
