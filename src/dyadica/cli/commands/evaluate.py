"""Commands that measure how good the models are."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Option
from typer.models import OptionInfo

import dyadica
from dyadica.cli import application, options, results
from dyadica.cli.application import command, shared
from dyadica.cli.commands.searching import comparison
from dyadica.cli.dry_run import DryRun, show_reading
from dyadica.cli.options import Options, Seed, Sources
from dyadica.cli.results import Output
from dyadica.models import registry

if TYPE_CHECKING:
    import polars as pl

group = typer.Typer(help="Measure models on your own data, beside a baseline.", **application.PLAIN)
application.app.add_typer(group, name="evaluate")


def _several(flag: str, metavar: str, what: str) -> OptionInfo:
    return Option(flag, metavar=f"{metavar},...", help=f"{what} May be repeated.")


def _each(values: list[str] | None, parse: Callable[[str], object] = str) -> list[object] | None:
    return [parse(value) for value in options.listed(",".join(values or ()))] or None


def _models(names: str, default: str) -> OptionInfo:
    return _several("--model", "NAME", f"{names}; by default, {default}.")


def _previewed(dry_run: bool, kind: str, reading: Options) -> Options:
    return {"dry_run": (kind, reading)} if dry_run else {}


def splitting(
    test: Annotated[
        Path | None, Option(help="Test on this file, and fit to all of SOURCE.")
    ] = None,
    split: Annotated[
        Literal["user", "time", "folds"] | None,
        Option(
            help="Hold out part of each user's items (the default), the latest pairs, or folds."
        ),
    ] = None,
    test_share: Annotated[
        float | None, Option(help="The share that is held out; by default, 0.2.")
    ] = None,
    folds: Annotated[
        int | None, Option(help="How many folds; by default, 5. Implies --split folds.")
    ] = None,
    seed: Seed = 0,
    dry_run: DryRun = False,
    finding: Options = shared(options.event_columns),
    _: None = shared(options.threading),
) -> Options:
    chosen = options.given(test=test, split=split, test_share=test_share, folds=folds)
    return chosen | finding | {"random_state": seed} | _previewed(dry_run, "interactions", finding)


def repeating(
    seeds: Annotated[int, Option(help="How many fits of each.")] = 3,
    seed: Seed = 0,
    dry_run: DryRun = False,
    reading: Options = shared(options.corpus),
    _: None = shared(options.threading),
) -> Options:
    repeats = {"seeds": seeds, "random_state": seed}
    return reading | repeats | _previewed(dry_run, "documents", reading)


def _compare(
    evaluate: Callable[..., "pl.DataFrame"],
    sources: list[Path],
    show: Output,
    common: Options,
    **chosen: object,
) -> None:
    """What is not chosen takes the default of the function in Python."""
    if "dry_run" in common:
        kind, reading = common["dry_run"]
        show_reading(sources, kind, reading, show)
        return
    show(evaluate(sources, **options.given(**chosen), **common))


@command(group)
def topics(
    sources: Sources,
    models: Annotated[list[str] | None, _models(options.names_in(registry.TOPICS), "lda")] = None,
    k: Annotated[list[str] | None, _several("-k", "N", "Numbers of topics, or auto.")] = None,
    common: Options = shared(repeating),
    show: Output = shared(results.exporting),
) -> None:
    """Perplexity, coherence, diversity, stability and NMI."""
    _compare(
        dyadica.evaluate.topics,
        sources,
        show,
        common,
        models=_each(models),
        k=_each(k, options.k_or_auto),
    )


@command(group)
def cluster(
    sources: Sources,
    models: Annotated[list[str] | None, _models(options.names_in(registry.CLUSTERS), "gmm")] = None,
    k: Annotated[
        list[str] | None, _several("-k", "N", "Numbers of clusters; by default, as many as labels.")
    ] = None,
    common: Options = shared(repeating),
    show: Output = shared(results.exporting),
) -> None:
    """NMI and ARI against labels. Also how well confidence marks the mistakes."""
    _compare(
        dyadica.evaluate.cluster,
        sources,
        show,
        common,
        models=_each(models),
        k=_each(k, options.k_or_auto),
    )


@command(group)
def search(
    sources: Sources,
    by: Annotated[
        list[str] | None,
        _several("--by", "NAME", "blend, words, topics, affinity or gram; by default, all."),
    ] = None,
    n: Annotated[
        list[str] | None, _several("-n", "N", "How many results to judge; by default, 10 and 100.")
    ] = None,
    model: Annotated[
        str, options.model_of(registry.TOPICS, " For the methods that need topics.")
    ] = "lda",
    k: Annotated[str, options.number_of("topics")] = "auto",
    queries: Annotated[int, Option(help="How many documents serve as queries.")] = 2000,
    seed: Seed = 0,
    dry_run: DryRun = False,
    comparing: Options = shared(comparison),
    reading: Options = shared(options.corpus),
    _: None = shared(options.threading),
    show: Output = shared(results.exporting),
) -> None:
    """Precision and MAP of each way to search, against labels."""
    common = {"model": model, "k": options.k_or_auto(k), "queries": queries, "random_state": seed}
    common |= _previewed(dry_run, "documents", reading)
    depths = _each(n, lambda text: options.whole_number(text, "-n"))
    _compare(
        dyadica.evaluate.search, sources, show, common | comparing | reading, by=_each(by), n=depths
    )


@command(group)
def recommend(
    sources: Sources,
    models: Annotated[list[str] | None, _models("Ranking models, as for `train`", "auto")] = None,
    n: Annotated[int, Option("-n", metavar="N", min=1, help="The length of each list.")] = 20,
    common: Options = shared(splitting),
    show: Output = shared(results.exporting),
) -> None:
    """Recall, precision, NDCG, MAP and coverage, beside popularity."""
    _compare(dyadica.evaluate.recommend, sources, show, common, models=_each(models), n=n)


@command(group)
def predict(
    sources: Sources,
    models: Annotated[list[str] | None, _models("Rating models, as for `train`", "auto")] = None,
    common: Options = shared(splitting),
    show: Output = shared(results.exporting),
) -> None:
    """RMSE and MAE of ratings, beside the bias baseline."""
    _compare(dyadica.evaluate.predict, sources, show, common, models=_each(models))
