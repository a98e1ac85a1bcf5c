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
from dyadica.cli.encoders import Vectors, encoding_texts
from dyadica.cli.options import Options, Seed, Sources
from dyadica.cli.results import Output
from dyadica.messages import InputError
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
        Literal["user", "time", "last", "folds"] | None,
        Option(
            help="Hold out a random part of each user's items, the latest events, each user's last "
            "event, or folds. By default, user; but time for `recommend` on data with dates."
        ),
    ] = None,
    test_share: Annotated[
        float | None, Option(help="The share that is held out; by default, 0.2.")
    ] = None,
    test_days: Annotated[
        float | None, Option(metavar="N", help="Hold out the last N days. Implies --split time.")
    ] = None,
    folds: Annotated[
        int | None, Option(help="How many folds; by default, 5. Implies --split folds.")
    ] = None,
    seed: Seed = 0,
    dry_run: DryRun = False,
    finding: Options = shared(options.event_columns),
    _: None = shared(options.threading),
) -> Options:
    chosen = options.given(
        test=test, split=split, test_share=test_share, test_days=test_days, folds=folds
    )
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


def by_meaning(vectors: Vectors = None, embedding: Options = shared(encoding_texts)) -> Options:
    return embedding | options.given(vectors=vectors)


def _compare(
    evaluate: Callable[..., "pl.DataFrame"],
    sources: list[Path],
    show: Output,
    common: Options,
    for_reading: Callable[["pl.DataFrame"], "pl.DataFrame"] | None = None,
    **chosen: object,
) -> None:
    """What is not chosen takes the default of the function in Python."""
    if "dry_run" in common:
        kind, reading = common["dry_run"]
        show_reading(sources, kind, reading, show)
        return
    table = evaluate(sources, **options.given(**chosen), **common)
    show(for_reading(table) if for_reading and show.form == "table" else table)


@command(group)
def topics(
    sources: Sources,
    models: Annotated[list[str] | None, _models(options.names_in(registry.TOPICS), "lda")] = None,
    k: Annotated[list[str] | None, _several("-k", "N", "Numbers of topics, or auto.")] = None,
    common: Options = shared(repeating),
    meaning: Options = shared(by_meaning),
    show: Output = shared(results.exporting),
) -> None:
    """Perplexity, coherence, diversity, stability and NMI."""
    _compare(
        dyadica.evaluate.topics,
        sources,
        show,
        common | meaning,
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
    meaning: Options = shared(by_meaning),
    show: Output = shared(results.exporting),
) -> None:
    """NMI and ARI against labels. Also how well confidence marks the mistakes."""
    _compare(
        dyadica.evaluate.cluster,
        sources,
        show,
        common | meaning,
        models=_each(models),
        k=_each(k, options.k_or_auto),
    )


@command(group)
def search(
    sources: Sources,
    by: Annotated[
        list[str] | None,
        _several(
            "--by", "NAME", "blend, words, meaning, topics, affinity or gram; by default, all."
        ),
    ] = None,
    n: Annotated[
        list[str] | None, _several("-n", "N", "How many results to judge; by default, 10 and 100.")
    ] = None,
    model: Annotated[
        str | None, options.model_of(registry.TOPICS, " For the methods that need topics.")
    ] = None,
    k: Annotated[str, options.number_of("topics")] = "auto",
    queries: Annotated[int, Option(help="How many documents serve as queries.")] = 2000,
    seed: Seed = 0,
    dry_run: DryRun = False,
    comparing: Options = shared(comparison),
    meaning: Options = shared(by_meaning),
    reading: Options = shared(options.corpus),
    _: None = shared(options.threading),
    show: Output = shared(results.exporting),
) -> None:
    """Precision and MAP of each way to search, against labels."""
    common = {"model": model, "k": options.k_or_auto(k), "queries": queries, "random_state": seed}
    common |= _previewed(dry_run, "documents", reading)
    depths = _each(n, lambda text: options.whole_number(text, "-n"))
    _compare(
        dyadica.evaluate.search,
        sources,
        show,
        common | comparing | meaning | reading,
        by=_each(by),
        n=depths,
    )


def _with_margins(table: "pl.DataFrame") -> "pl.DataFrame":
    """Narrow enough for a terminal. The counts, which all rows share, are in the notes."""
    import polars as pl

    for metric in "recall", "ndcg":
        digits = 4 if (table[f"{metric}_se"] < 0.003).any() else 3
        cells = [
            f"{mean:.{digits}f}" + ("" if error is None else f" ±{error:.{digits}f}")
            for mean, error in table.select(metric, f"{metric}_se").rows()
        ]
        table = table.with_columns(pl.Series(metric, cells)).drop(f"{metric}_se")
    table = table.with_columns(fitted=pl.when(pl.col("fitted") != pl.col("model")).then("fitted"))
    return table.drop("users", "unknown_users", "unknown_pairs")


def _configured(
    models: list[object], seed: int, k: int | None, settings: list[str]
) -> list[object]:
    """The settings are for the models that are named, and not for the baseline or a file."""
    named = [name for name in ("auto", *registry.RANKERS.models) if name != "popular"]
    if not any(model in named for model in models):
        raise InputError("-k and --set need a model's name in --model, such as als.")
    with options.fitting(seed, settings) as chosen:
        chosen |= options.given(n_components=k)
        return [dyadica.Recommender(str(m), **chosen) if m in named else m for m in models]


@command(group)
def recommend(
    sources: Sources,
    models: Annotated[
        list[str] | None, _models("Ranking models, as for `train`, or model files", "auto")
    ] = None,
    k: Annotated[int | None, Option("-k", help="The number of factors, for named models.")] = None,
    settings: Annotated[
        list[str] | None,
        Option(
            "--set", metavar="NAME=VALUE", help="A setting of the named models; may be repeated."
        ),
    ] = None,
    lists: Annotated[
        list[Path] | None,
        Option(help="Also score the lists in this table of users and items; may be repeated."),
    ] = None,
    n: Annotated[int, Option("-n", metavar="N", min=1, help="The length of each list.")] = 20,
    repeat: Annotated[
        bool, Option("--repeat", help="List and count what the user already had, too.")
    ] = False,
    items: Annotated[Path | None, Option(help="A catalogue, as for `train`.")] = None,
    titles: Annotated[Path | None, Option(help="A table of items and their titles.")] = None,
    embedding: Options = shared(encoding_texts),
    common: Options = shared(splitting),
    show: Output = shared(results.exporting),
) -> None:
    """Recall and NDCG of lists, beside simple baselines."""
    chosen = _each(models) or ["auto"]
    results.check_target(show.path, [Path(str(model)) for model in chosen])
    if k is not None or settings:
        chosen = _configured(chosen, common["random_state"], k, settings or [])
    common |= options.given(lists=lists or None, items=items, titles=titles) | embedding
    _compare(
        dyadica.evaluate.recommend,
        sources,
        show,
        common,
        _with_margins,
        models=chosen,
        n=n,
        repeat=repeat,
    )


@command(group)
def predict(
    sources: Sources,
    models: Annotated[list[str] | None, _models("Rating models, as for `train`", "auto")] = None,
    common: Options = shared(splitting),
    show: Output = shared(results.exporting),
) -> None:
    """RMSE and MAE of ratings, beside the bias baseline."""
    _compare(dyadica.evaluate.predict, sources, show, common, models=_each(models))
