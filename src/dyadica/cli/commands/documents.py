"""Commands for documents."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import dyadica
from dyadica.cli import application, options, results
from dyadica.cli.application import command, shared
from dyadica.cli.commands import parts
from dyadica.cli.dry_run import DryRun, show_reading, show_reading_for
from dyadica.cli.encoders import ModelEncoder, Vectors, encoding_texts
from dyadica.cli.options import ModelPath, Options, Sources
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
    model: Annotated[str | None, options.model_of(registry.TOPICS, " By default, lda.")] = None,
    n: Annotated[int, options.how_many("words")] = 10,
    seed_words: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]WORD,WORD", help="Steer a topic towards these words; may be repeated."
        ),
    ] = None,
    vectors: Vectors = None,
    memory: options.Memory = None,
    dry_run: DryRun = False,
    embedding: Options = shared(encoding_texts),
    save: Results = shared(results.saving),
    reading: Options = shared(options.corpus_to_fit),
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
        options.k_or_auto(k),
        model=model,
        seed_words=_seeds(seed_words or []),
        **settings | embedding,
    )
    save(task.fit(sources, memory=memory, vectors=vectors, **reading))
    show(task.words(n))


@command()
def apply(
    model: ModelPath,
    sources: Annotated[
        list[Path] | None, Argument(metavar="SOURCE", help="New documents, pictures or rows.")
    ] = None,
    sheet: Annotated[
        bool,
        Option(
            "--sheet",
            help="The documents' own columns and then their topics, as in .xlsx; CSV is for Excel.",
        ),
    ] = False,
    spill: Annotated[
        bool, Option("--spill", help="Continue texts too long for a cell in further columns.")
    ] = False,
    array: parts.Array = None,
    vectors: Vectors = None,
    encoder: ModelEncoder = None,
    passages: Annotated[
        bool, Option("--passages", help="A row for each passage, if the model has them.")
    ] = False,
    dry_run: DryRun = False,
    finding: Options = shared(options.document_columns),
    _layout: None = shared(options.any_layout),
    _: None = shared(options.threading),
    show: Output = shared(results.spreading),
) -> None:
    """List the mixtures of rows, or write a coded sheet."""
    finding |= options.given(array=array)
    if not sources:
        given = options.given(scheduler=show.scheduler, dry_run=dry_run or None, vectors=vectors)
        options.refuse(finding | given, "without a SOURCE")
    elif dry_run:
        task = dyadica.load(model)
        show_reading_for(task, sources, task.state.origin.preferred_columns | finding, show)
        return
    by_passage = options.given(passages=passages or None)
    if show.scheduler is not None:
        flags = options.given(
            array=array, sheet=sheet or None, spill=spill or None, vectors=vectors
        )
        options.refuse(flags, "with --scheduler")
        assert show.path is not None
        dyadica.write_mixtures(
            results.opened_documents(model, encoder),
            sources,
            show.path,
            client=show.scheduler,
            **finding | by_passage,
        )
        return
    if passages:
        options.refuse(
            finding.keys() & {"array"}
            | options.given(sheet=sheet or None, spill=spill or None).keys(),
            "with --passages",
        )
        documents = results.opened_documents(model, encoder)
        show(documents.apply(sources or None, passages=True, vectors=vectors, **finding))
        return
    task = results.loaded(model, encoder)
    apply_to = results.method_of(task, "apply", model) if sources else None
    reader = parts.reading if task.kind == "parts" else options.document_columns
    options.refuse(finding.keys() - application.parameters_of(reader), f"to a {task.kind} model")
    if vectors is not None:
        options.refuse(["vectors"] * (task.kind == "parts"), "to a parts model")
        finding["vectors"] = vectors
    is_sheet = sheet or (show.form == "xlsx" and hasattr(task, "write_coded"))
    if is_sheet and show.path is not None and show.path.suffix.lower() in (".xlsx", ".csv"):
        write_coded = results.method_of(task, "write_coded", model)
        write_coded(show.path, sources or None, spill=spill, **finding)
        return
    options.refuse(["spill"] * spill, "except to a sheet of documents in .xlsx or .csv")
    if is_sheet:
        show(results.method_of(task, "coded", model)(sources or None, **finding))
    else:
        show(task.mixtures() if apply_to is None else apply_to(sources, **finding))
