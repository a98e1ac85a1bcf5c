"""The command that writes a report."""

from pathlib import Path
from typing import Annotated

from typer import Option

import dyadica
from dyadica.cli import options
from dyadica.cli.application import command, shared
from dyadica.cli.options import DateFormat, ModelPath
from dyadica.cli.results import Results
from dyadica.messages import log


@command()
def report(
    model: ModelPath,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="The page to write; by default, MODEL's name with .html."),
    ] = None,
    title: Annotated[str | None, Option(help="The page's heading.")] = None,
    data: Annotated[
        bool, Option(help="Show the ids, titles and excerpts of documents, rows and nodes.")
    ] = True,
    texts: Annotated[
        bool, Option("--texts", help="Hold the listed documents whole, in place of excerpts.")
    ] = False,
    users: Annotated[
        bool, Option("--users", help="Add some users' ids, histories and recommendations.")
    ] = False,
    sources: Annotated[
        bool, Option("--sources", help="Name the files and columns that were read.")
    ] = False,
    refit: Annotated[
        bool | None,
        Option("--refit/--no-refit", help="Fit a recommender again to evaluate it (the default)."),
    ] = None,
    date_format: DateFormat = None,
    _: None = shared(options.threading),
) -> None:
    """Write one HTML page to explore a model. It opens offline."""
    task, output = dyadica.load(model), output or model.with_suffix(".html")
    Results(None, report=output).checked([model])
    asked = options.given(
        users=users or None, texts=texts or None, refit=refit, date_format=date_format
    )
    options.refuse(asked.keys() - task.report_options, f"to a {task.kind} model")
    task.report(output, title=title, data=data, sources=sources, **asked)
    log.info(f"Wrote the report to {output}.")
