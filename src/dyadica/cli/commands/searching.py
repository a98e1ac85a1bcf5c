"""Commands that search documents."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from dyadica.cli import options, results
from dyadica.cli.application import command, shared
from dyadica.cli.conditions import parse_where
from dyadica.cli.dry_run import DryRun, show_reading
from dyadica.cli.encoders import ModelEncoder
from dyadica.cli.options import Count, ModelPath, Options
from dyadica.cli.results import Output
from dyadica.messages import InputError

By = Literal["blend", "words", "meaning", "topics", "affinity", "gram"]


def comparison(
    similarity: Annotated[
        Literal["cosine", "euclidean"] | None, Option(help="How to compare; by default, cosine.")
    ] = None,
    weighting: Annotated[
        Literal["tfidf", "counts"] | None, Option(help="For --by words; by default, tfidf.")
    ] = None,
    sigma: Annotated[
        float | None, Option(help="For --by affinity: the greater, the more alike all topics are.")
    ] = None,
) -> Options:
    return options.given(**locals())


def filtering(
    phrase: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="Only documents with this exact phrase; may be repeated."),
    ] = None,
    since: Annotated[
        str | None, Option(metavar="DATE", help="Only from this year, month or day on.")
    ] = None,
    until: Annotated[
        str | None, Option(metavar="DATE", help="Only up to the end of this year, month or day.")
    ] = None,
    where: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN=VALUE",
            help='Only with this in a kept column, or such as "stars<=2"; may be repeated.',
        ),
    ] = None,
    quotes: Annotated[bool, Option(help="Take words in quotation marks as a phrase.")] = True,
    date_format: options.DateFormat = None,
) -> Options:
    return options.given(**locals() | {"where": parse_where(where) or None})


@command()
def search(
    model: ModelPath,
    text: Annotated[
        list[str] | None,
        Argument(metavar="TEXT", help="""One query: words, a text, or '"an exact phrase"'."""),
    ] = None,
    like: Annotated[
        list[str] | None, Option(metavar="ID", help="A document's id; may be repeated.")
    ] = None,
    file: Annotated[
        list[Path] | None,
        Option(metavar="SOURCE", help="A document, or a table or folder of them; may be repeated."),
    ] = None,
    everything: Annotated[bool, Option("--all", help="For every document of the model.")] = False,
    n: Count = 10,
    by: Annotated[By, Option(help="What to compare documents by.")] = "blend",
    encoder: ModelEncoder = None,
    explain: Annotated[bool, Option(help="List the words and topics in common.")] = True,
    dry_run: DryRun = False,
    filters: Options = shared(filtering),
    comparing: Options = shared(comparison),
    finding: Options = shared(options.document_columns),
    _: None = shared(options.threading),
    show: Output = shared(results.exporting),
) -> None:
    """Find the documents most like a text, a file or a document."""
    kinds = bool(text) + bool(like) + bool(file) + everything
    if kinds > 1 or not (kinds or filters.get("phrase")):
        raise InputError("Give one of TEXT, --like, --file and --all.")
    if not file:
        options.refuse(finding | options.given(dry_run=dry_run or None), "without --file")
    elif dry_run:
        show_reading(file, "queries", finding, show)
        return
    task = results.opened_documents(model, encoder)
    ids = task.corpus.ids if everything else like or None
    found = task.search(
        " ".join(text) if text else None,
        n,
        by=by,
        explain=explain,
        like=ids,
        file=file or None,
        **filters,
        **comparing,
        **finding,
    )
    single = bool(text) or not kinds or len(like or ()) == 1
    show(found.drop("query") if single and show.form == "table" else found)


@command()
def label(
    model: ModelPath,
    examples: Annotated[
        Path, Argument(metavar="EXAMPLES", help="A table of ids and their labels.")
    ],
    id_col: Annotated[str | None, options.column("ids")] = None,
    label_col: Annotated[str | None, options.column("labels")] = None,
    least_fit: Annotated[
        float | None,
        Option(help="Give no label below this likeness to the examples; 0 labels every document."),
    ] = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
    dry_run: DryRun = False,
    _: None = shared(options.threading),
    show: Output = shared(results.exporting),
) -> None:
    """Label every document from a few labelled ones."""
    finding = options.given(id_col=id_col, label_col=label_col, encoding=encoding, header=header)
    if dry_run:
        show_reading([examples], "labels", finding, show)
        return
    show(results.opened_documents(model).label(examples, least_fit=least_fit, **finding))
