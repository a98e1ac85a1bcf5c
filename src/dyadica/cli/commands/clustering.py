"""Commands that group documents and nodes."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import dyadica
from dyadica.cli import options, results
from dyadica.cli.application import command, shared
from dyadica.cli.commands.searching import By, comparison
from dyadica.cli.dry_run import DryRun, show_reading
from dyadica.cli.encoders import Vectors, encoding_texts
from dyadica.cli.options import Options, Sources
from dyadica.cli.results import Output, Results
from dyadica.models import registry

if TYPE_CHECKING:
    import polars as pl


def _for_reading(task: "dyadica.Clusters", table: "pl.DataFrame") -> "pl.DataFrame":
    """Each word with its variance, and typical documents by their titles if they have any."""
    import polars as pl

    pairs = zip(table["words"].to_list(), table["variances"].to_list(), strict=True)
    words = [
        ", ".join(f"{word} {1000 * v:.2g}" for word, v in zip(*pair, strict=True)) for pair in pairs
    ]
    table = table.with_columns(words=pl.Series(words)).drop("variances", "share")
    documents = task.state.document_table
    if "title" in documents:
        titles = documents["title"].cast(pl.String).fill_null(documents["id"].cast(pl.String))
        named = pl.col("typical").list.eval(pl.element().replace_strict(documents["id"], titles))
        table = table.with_columns(named.list.join("; "))
    return table.rename({"words": "words, with variances x 1000"})


@command()
def cluster(
    sources: Sources,
    k: Annotated[str, options.number_of("clusters")] = "auto",
    model: Annotated[
        str | None, options.model_of(registry.CLUSTERS, " By default, gmm; by meaning, kmeans.")
    ] = None,
    n: Annotated[int, options.how_many("words")] = 10,
    by: Annotated[By | None, Option(help="For spectral: how neighbours are found.")] = None,
    dry_run: DryRun = False,
    vectors: Vectors = None,
    embedding: Options = shared(encoding_texts),
    comparing: Options = shared(comparison),
    save: Results = shared(results.saving),
    reading: Options = shared(options.corpus_to_fit),
    settings: Options = shared(options.fitting),
    _: None = shared(options.threading),
    show: Output = shared(results.printing),
) -> None:
    """Group documents. `apply` then lists each one's cluster and confidence."""
    if dry_run:
        show_reading(sources, "documents", reading, show)
        return
    task = dyadica.Clusters(
        options.k_or_auto(k), model=model, **settings | embedding | comparing | options.given(by=by)
    )
    save(task.fit(sources, vectors=vectors, **reading))
    show(_for_reading(task, task.describe(n, 2)) if show.form == "table" else task.describe(n))


@command()
def communities(
    edges: Annotated[
        list[Path],
        Argument(metavar="EDGES", help="Edges, a matrix or a graph file."),
    ],
    k: Annotated[str, options.number_of("communities")] = "auto",
    overlap: Annotated[
        float | None,
        Option(min=0, max=1, help="The part of its top weight at which a node joins more (0.5)."),
    ] = None,
    summary: Annotated[bool, Option("--summary", help="List communities, not nodes.")] = False,
    dry_run: DryRun = False,
    save: Results = shared(results.saving),
    finding: Options = shared(options.edge_columns),
    settings: Options = shared(options.fitting),
    _: None = shared(options.threading),
    show: Output = shared(results.printing),
) -> None:
    """Find the communities of a network."""
    if dry_run:
        show_reading(edges, "graph", finding, show)
        return
    listing = options.given(overlap=overlap)
    if summary:
        options.refuse(listing, "with --summary")
    task = dyadica.Communities(options.k_or_auto(k), **settings)
    save(task.fit(edges, **finding))
    show(task.describe() if summary else task.assignments(**listing))
