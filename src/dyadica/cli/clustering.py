"""Commands that group documents and nodes."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import dyadica
from dyadica.cli import options
from dyadica.cli.documents import topic_count
from dyadica.cli.options import Options, Output, Results, Sources, command, shared
from dyadica.cli.searching import By, comparison


def _for_reading(task: Any, table: Any) -> Any:
    """Each word with its variance, and typical documents by their titles if they have any."""
    import polars as pl

    pairs = zip(table["words"].to_list(), table["variances"].to_list(), strict=True)
    words = [
        ", ".join(f"{word} {1000 * v:.2g}" for word, v in zip(*pair, strict=True)) for pair in pairs
    ]
    table = table.with_columns(words=pl.Series(words)).drop("variances", "share")
    documents = task.corpus.documents
    if "title" in documents:
        titles = documents["title"].cast(pl.String).fill_null(documents["id"].cast(pl.String))
        named = pl.col("typical").list.eval(pl.element().replace_strict(documents["id"], titles))
        table = table.with_columns(named.list.join("; "))
    return table.rename({"words": "words, with variances x 1000"})


@command()
def cluster(
    sources: Sources,
    k: Annotated[str, Option("-k", help='The number of clusters, or "auto".')] = "auto",
    model: Annotated[Literal["gmm", "kmeans", "spectral"], Option(help="The model.")] = "gmm",
    n: Annotated[int, Option("-n", min=1, help="How many words to list.")] = 8,
    by: Annotated[By | None, Option(help="For spectral: how neighbours are found.")] = None,
    comparing: Options = shared(comparison),
    save: Results = shared(options.saving),
    finding: Options = shared(options.document_columns),
    counting: Options = shared(options.vocabulary),
    settings: Options = shared(options.fitting),
    _: None = shared(options.threading),
    show: Output = shared(options.printing),
) -> None:
    """Group documents. `apply` then lists each one's cluster and confidence."""
    save.protect(*sources)
    task = dyadica.Clusters(
        topic_count(k), model=model, **settings | comparing | options.given(by=by)
    )
    save(task.fit(sources, **finding, **counting))
    show(_for_reading(task, task.describe(n, 2)) if show.form == "table" else task.describe(n))


@command()
def communities(
    edges: Annotated[list[Path], Argument(metavar="EDGES...", help="Tables with an edge a row.")],
    k: Annotated[str, Option("-k", help='The number of communities, or "auto".')] = "auto",
    overlap: Annotated[
        float,
        Option(min=0, max=1, help="A node joins each community with this part of its top weight."),
    ] = 0.5,
    summary: Annotated[bool, Option("--summary", help="List communities, not nodes.")] = False,
    source_col: Annotated[str | None, options.column("one end")] = None,
    target_col: Annotated[str | None, options.column("the other end")] = None,
    weight_col: Annotated[str | None, options.column("weights")] = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
    save: Results = shared(options.saving),
    settings: Options = shared(options.fitting),
    _: None = shared(options.threading),
    show: Output = shared(options.printing),
) -> None:
    """Find the communities of a network: each node's own, and all that it belongs to."""
    save.protect(*edges)
    finding = options.given(
        source_col=source_col,
        target_col=target_col,
        weight_col=weight_col,
        encoding=encoding,
        header=header,
    )
    task = dyadica.Communities(topic_count(k), **settings)
    save(task.fit(edges, **finding))
    show(task.describe() if summary else task.assignments(overlap))
