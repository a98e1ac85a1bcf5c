"""Commands for documents."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import dyadica
from dyadica.cli import application, options, results
from dyadica.cli.application import command, shared
from dyadica.cli.commands import parts
from dyadica.cli.dry_run import DryRun, show_reading, show_reading_for
from dyadica.cli.options import DateFormat, ModelPath, Options, Sources
from dyadica.cli.results import Output, Results
from dyadica.messages import InputError
from dyadica.models import registry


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
    model: Annotated[str, options.model_of(registry.TOPICS)] = "lda",
    n: Annotated[int, options.how_many("words")] = 10,
    seed_words: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]WORD,WORD", help="Steer a topic towards these words; may be repeated."
        ),
    ] = None,
    memory: options.Memory = None,
    dry_run: DryRun = False,
    save: Results = shared(results.saving),
    reading: Options = shared(options.corpus),
    settings: Options = shared(options.fitting),
    _: None = shared(options.threading),
    show: Output = shared(results.printing),
) -> None:
    """Find the topics in documents."""
    if dry_run:
        show_reading(sources, "documents", reading | {"memory": memory}, show)
        return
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
    passages: Annotated[
        bool, Option("--passages", help="A row for each passage, if the model has them.")
    ] = False,
    dry_run: DryRun = False,
    finding: Options = shared(options.document_columns),
    _layout: None = shared(options.any_layout),
    _: None = shared(options.threading),
    show: Output = shared(results.spreading),
) -> None:
    """List the mixtures of new rows, or of the fitted ones."""
    finding |= options.given(array=array)
    if not sources:
        given = options.given(scheduler=show.scheduler, dry_run=dry_run or None)
        options.refuse(finding | given, "without a SOURCE")
    elif dry_run:
        task = dyadica.load(model)
        show_reading_for(task, sources, task.state.origin.preferred_columns | finding, show)
        return
    by_passage = options.given(passages=passages or None)
    if show.scheduler is not None:
        options.refuse(finding.keys() & {"array"}, "with --scheduler")
        assert show.path is not None
        dyadica.write_mixtures(
            results.opened_documents(model),
            sources,
            show.path,
            client=show.scheduler,
            **finding | by_passage,
        )
        return
    if passages:
        options.refuse(finding.keys() & {"array"}, "with --passages")
        show(results.opened_documents(model).apply(sources or None, passages=True, **finding))
        return
    if not sources:
        show(dyadica.load(model).mixtures())
        return
    task = dyadica.load(model)
    apply_to = results.method_of(task, "apply", model)
    reader = parts.reading if task.kind == "parts" else options.document_columns
    options.refuse(finding.keys() - application.parameters_of(reader), f"to a {task.kind} model")
    show(apply_to(sources, **finding))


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
    """Follow topics or clusters over time, or find emerging topics."""
    if emerging or since:
        options.refuse(["period"] * (period != "auto"), "with --emerging")
        show(
            results.opened(model, dyadica.Topics).emerging(n, since=since, date_format=date_format)
        )
        return
    task = results.opened_documents(model)
    if show.form == "table":
        from dyadica.cli.output import by_period

        show(by_period(task.trends(period, date_format=date_format), task.words(n)))
    else:
        show(task.trends(period, date_format=date_format))
