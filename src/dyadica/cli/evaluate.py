"""Commands that measure how good the models are."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

import dyadica
from dyadica.cli import options
from dyadica.cli.documents import topic_count
from dyadica.cli.options import Options, Output, Seed, Sources, command, shared
from dyadica.cli.searching import comparison

group = typer.Typer(help="Measure models on your own data, beside a baseline.", **options.PLAIN)
options.app.add_typer(group, name="evaluate")
Models = Annotated[
    list[str] | None, Option("--model", help="Models to compare, repeated or with commas between.")
]


def _each(values: list[str] | None, default: str) -> list[str]:
    return options.listed(",".join(values or ())) or [default]


def splitting(
    test: Annotated[
        Path | None, Option(help="Test on this file, and fit to all of SOURCE.")
    ] = None,
    split: Annotated[
        Literal["user", "time", "folds"],
        Option(help="Hold out part of each user's items, the latest pairs, or each fold in turn."),
    ] = "user",
    test_share: Annotated[float, Option(help="The share that is held out.")] = 0.2,
    folds: Annotated[int, Option(help="How many, for --split folds.")] = 5,
    seed: Seed = 0,
) -> Options:
    return {
        "test": test,
        "split": split,
        "test_share": test_share,
        "folds": folds,
        "random_state": seed,
    }


@command(group)
def topics(
    sources: Sources,
    models: Models = None,
    k: Annotated[
        list[str] | None, Option("-k", help="Numbers of topics, repeated or with commas between.")
    ] = None,
    seeds: Annotated[int, Option(help="How many fits of each.")] = 3,
    seed: Seed = 0,
    finding: Options = shared(options.document_columns),
    counting: Options = shared(options.vocabulary),
    _: None = shared(options.threading),
    show: Output = shared(options.exporting),
) -> None:
    """Perplexity, coherence, diversity, stability, and agreement with labels."""
    show.protect(*sources)
    counts = [topic_count(count) for count in _each(k, "auto")]
    show(
        dyadica.evaluate.topics(
            sources,
            _each(models, "lda"),
            counts,
            seeds=seeds,
            random_state=seed,
            **finding,
            **counting,
        )
    )


@command(group)
def cluster(
    sources: Sources,
    models: Models = None,
    k: Annotated[
        list[str] | None,
        Option(
            "-k", help="Numbers of clusters, with commas between; by default, as many as labels."
        ),
    ] = None,
    seeds: Annotated[int, Option(help="How many fits of each.")] = 3,
    seed: Seed = 0,
    finding: Options = shared(options.document_columns),
    counting: Options = shared(options.vocabulary),
    _: None = shared(options.threading),
    show: Output = shared(options.exporting),
) -> None:
    """NMI and ARI against a label column, and how well confidence marks the mistakes."""
    show.protect(*sources)
    counts = [topic_count(count) for count in _each(k, "auto")] if k else None
    given = finding | counting | {"seeds": seeds, "random_state": seed}
    show(dyadica.evaluate.cluster(sources, _each(models, "gmm"), counts, **given))


@command(group)
def search(
    sources: Sources,
    by: Annotated[
        list[str] | None, Option(help="Methods, repeated or with commas between; by default, all.")
    ] = None,
    n: Annotated[
        list[int] | None, Option("-n", min=1, help="Results to judge; may be repeated. 10 and 100.")
    ] = None,
    model: Annotated[str, Option(help="The topic model, for the methods that need one.")] = "lda",
    k: Annotated[str, Option("-k", help='The number of topics, or "auto".')] = "auto",
    queries: Annotated[int, Option(help="How many documents serve as queries.")] = 2000,
    seed: Seed = 0,
    comparing: Options = shared(comparison),
    finding: Options = shared(options.document_columns),
    counting: Options = shared(options.vocabulary),
    _: None = shared(options.threading),
    show: Output = shared(options.exporting),
) -> None:
    """Precision and MAP of each way to search, against a label column."""
    show.protect(*sources)
    given = (
        options.given(by=_each(by, "") if by else None, n=n or None)
        | comparing
        | finding
        | counting
    )
    show(
        dyadica.evaluate.search(
            sources, model=model, k=topic_count(k), queries=queries, random_state=seed, **given
        )
    )


@command(group)
def recommend(
    sources: Sources,
    models: Models = None,
    n: Annotated[int, Option("-n", min=1, help="The length of each list.")] = 20,
    split: Options = shared(splitting),
    finding: Options = shared(options.event_columns),
    _: None = shared(options.threading),
    show: Output = shared(options.exporting),
) -> None:
    """Recall, precision, NDCG, MAP and coverage, beside popularity."""
    show.protect(split["test"], *sources)
    show(dyadica.evaluate.recommend(sources, _each(models, "auto"), n=n, **split, **finding))


@command(group)
def predict(
    sources: Sources,
    models: Models = None,
    split: Options = shared(splitting),
    finding: Options = shared(options.event_columns),
    _: None = shared(options.threading),
    show: Output = shared(options.exporting),
) -> None:
    """RMSE and MAE of ratings, beside the bias baseline."""
    show.protect(split["test"], *sources)
    show(dyadica.evaluate.predict(sources, _each(models, "auto"), **split, **finding))
