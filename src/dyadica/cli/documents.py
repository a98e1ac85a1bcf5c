"""Commands for documents."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import dyadica
from dyadica.cli import application, options, parts, results
from dyadica.cli.application import command, shared
from dyadica.cli.options import DateFormat, ModelPath, Options, Sources
from dyadica.cli.results import Output, Results, SaveTo
from dyadica.messages import InputError


def _seeds(texts: list[str]) -> dict[str, list[str]]:
    named = (text.rpartition("=") for text in texts)
    return {
        name.strip() or " ".join(options.listed(words)): options.listed(words)
        for name, _, words in named
    }


@command()
def topics(
    sources: Sources,
    k: Annotated[str, options.number_of("topics")] = "auto",
    model: Annotated[str, options.model_of("topics")] = "lda",
    n: Annotated[int, options.how_many("words")] = 10,
    seed_words: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]WORD,WORD", help="Steer a topic towards these words; may be repeated."
        ),
    ] = None,
    memory: options.Memory = None,
    save: Results = shared(results.saving),
    reading: Options = shared(options.corpus),
    settings: Options = shared(options.fitting),
    _: None = shared(options.threading),
    show: Output = shared(results.printing),
) -> None:
    """Find the topics in documents."""
    save.protect(*sources)
    if "n_topics" in settings:
        raise InputError("n_topics has a flag of its own. See --help.")
    task = dyadica.Topics(
        options.k_or_auto(k), model=model, seed_words=_seeds(seed_words or []), **settings
    )
    save(task.fit(sources, memory=memory, **reading))
    show(task.words(n))


@command()
def apply(
    model: ModelPath,
    sources: Annotated[
        list[Path] | None, Argument(metavar="SOURCE", help="New documents, pictures or rows.")
    ] = None,
    array: parts.Array = None,
    finding: Options = shared(options.document_columns),
    _: None = shared(options.threading),
    show: Output = shared(results.spreading),
) -> None:
    """List the mixtures of new rows, or of the fitted ones."""
    finding |= options.given(array=array)
    if not sources:
        options.refuse(finding | options.given(scheduler=show.scheduler), "without a SOURCE")
    method = "vocabulary" if show.scheduler else "apply" if sources else "mixtures"
    task = results.opened(model, method)
    reader = application.parameters_of(
        parts.reading if task.kind == "parts" else options.document_columns
    )
    options.refuse(finding.keys() - reader, f"to a {task.kind} model")
    if show.scheduler is not None:
        dyadica.write_mixtures(task, sources, show.path, client=show.scheduler, **finding)
        return
    show.protect(model, *(sources or ()))
    show(task.apply(sources, **finding) if sources else task.mixtures())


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
    n: Annotated[int, options.how_many("words of each topic, or emerging groups,")] = 5,
    date_format: DateFormat = None,
    _: None = shared(options.threading),
    show: Output = shared(results.exporting),
) -> None:
    """Follow topics over time, or find emerging ones."""
    show.protect(model)
    task = results.opened(model, "trends")
    if emerging or since:
        options.refuse(["period"] * (period != "auto"), "with --emerging")
        show(task.emerging(n, since=since, date_format=date_format))
    elif show.form == "table":
        from dyadica.cli.output import by_period

        show(by_period(task.trends(period, date_format=date_format), task.words(n)))
    else:
        show(task.trends(period, date_format=date_format))


@command()
def rename(
    model: ModelPath,
    names: Annotated[list[str], Argument(metavar="NUMBER=NAME", help="An empty name removes one.")],
    output: SaveTo = None,
    show: Output = shared(results.printing),
) -> None:
    """Name topics or clusters. This rewrites MODEL, unless -o names another file."""
    Results(output).protect()
    task = results.opened(model, "rename")
    pairs = [options.pair(name, "A name", "3=Space") for name in names]
    task.rename({int(number) if number.isdecimal() else number: name for number, name in pairs})
    Results(output or model)(task)
    show(task.words())
