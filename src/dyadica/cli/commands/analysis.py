"""Commands that set topics or clusters against groups, numbers and time."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from dyadica.cli import options, results
from dyadica.cli.application import command, shared
from dyadica.cli.encoders import ModelEncoder, Vectors
from dyadica.cli.options import DateFormat, ModelPath
from dyadica.cli.results import Output

Period = Annotated[
    Literal["auto", "day", "week", "month", "quarter", "year"], Option(help="The step in time.")
]


@command()
def compare(
    model: ModelPath,
    by: Annotated[str, Option(metavar="COLUMN", help="The column of groups, numbers or dates.")],
    sources: Annotated[
        list[Path] | None,
        Argument(metavar="SOURCE", help="A table with the column, unless the model kept it."),
    ] = None,
    hold: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Hold this column fixed; may be repeated.")
    ] = None,
    kind: Annotated[
        Literal["auto", "groups", "numbers", "dates"],
        Option("--as", help="How to take the column."),
    ] = "auto",
    words: Annotated[
        bool, Option("--words", help="List the words by which the groups differ instead.")
    ] = False,
    n: Annotated[int | None, options.how_many("words")] = None,
    most_groups: Annotated[
        int, Option(metavar="N", min=2, help="Take the groups after the N largest together.")
    ] = 50,
    period: Period = "auto",
    date_format: DateFormat = None,
    id_col: Annotated[str | None, options.column("ids to join by")] = None,
    text_col: options.TextColumns = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
    vectors: Vectors = None,
    encoder: ModelEncoder = None,
    _: None = shared(options.threading),
    show: Output = shared(results.exporting),
) -> None:
    """Compare topics or clusters by group, or along a number."""
    from dyadica.cli import findings

    task = results.opened_documents(model, encoder)
    finding = options.given(
        id_col=id_col, text_col=text_col, encoding=encoding, header=header, vectors=vectors
    )
    if not sources:
        options.refuse(finding, "without a SOURCE")
    asked = finding | options.given(
        hold=hold, kind=kind, period=period, date_format=date_format, most_groups=most_groups
    )
    if words:
        table = task.compare_words(by, sources or None, n or 10, **asked)
    else:
        table = task.compare(by, sources or None, **asked)
    if show.form != "table":
        show(table)
    elif words:
        show(findings.differing_words(table, task))
    else:
        show(findings.comparison(table, task, n or 3))


@command()
def trends(
    model: ModelPath,
    period: Period = "auto",
    summary: Annotated[
        bool, Option("--summary", help="Only what is rising and falling, and the peaks.")
    ] = False,
    emerging: Annotated[
        bool, Option("--emerging", help="List what is new in recent documents instead.")
    ] = False,
    since: Annotated[
        str | None, Option(help="The date from which documents are recent; implies --emerging.")
    ] = None,
    tentative: Annotated[
        bool, Option("--tentative", help="With --emerging, also list what may be chance.")
    ] = False,
    n: Annotated[int, options.how_many("words of each topic, or emerging groups,")] = 5,
    date_format: DateFormat = None,
    _: None = shared(options.threading),
    show: Output = shared(results.exporting),
) -> None:
    """Follow topics or clusters over time, or find what is new."""
    from dyadica.cli import findings

    task = results.opened_documents(model)
    if emerging or since:
        options.refuse(["period"] * (period != "auto") + ["summary"] * summary, "with --emerging")
        found = task.emerging(n, since=since, date_format=date_format, tentative=tentative)
        if len(found) or show.form != "table":
            show(found)
        return
    options.refuse(["tentative"] * tentative, "without --emerging")
    if show.form != "table":
        show((task.movements if summary else task.trends)(period, date_format=date_format))
    else:
        show.tables(findings.over_time(task, period, date_format, n, summary))
