"""The command that finds parts in pictures and tables."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import dyadica
from dyadica.cli import options, results
from dyadica.cli.application import command, shared
from dyadica.cli.dry_run import DryRun, show_reading
from dyadica.cli.options import Encoding, Header, Options, Sources
from dyadica.cli.results import Output, Results
from dyadica.messages import InputError, log
from dyadica.models import registry

Array = Annotated[str | None, Option(metavar="NAME", help="The array to read from a .npz file.")]


def reading(
    layout: Annotated[
        Literal["images", "cube", "table"] | None,
        Option(help="Pictures x height x width, height x width x bands, or rows x columns."),
    ] = None,
    array: Array = None,
    size: Annotated[
        str | None, Option(metavar="WxH", help="Bring picture files to this size.")
    ] = None,
    colour: Annotated[
        bool | None, Option("--colour/--grey", help="By default, as the picture files are.")
    ] = None,
    id_col: Annotated[str | None, options.column("ids")] = None,
    encoding: Encoding = None,
    header: Header = None,
) -> Options:
    return options.given(**locals())


@command()
def parts(
    sources: Sources,
    k: Annotated[
        str | None, Option("-k", metavar="N", help="The number of parts; by default, 10.")
    ] = None,
    model: Annotated[
        str, options.model_of(registry.PARTS, " auto is convex for a cube, and otherwise nmf.")
    ] = "auto",
    n: Annotated[int, options.how_many("columns and examples")] = 5,
    picture: Annotated[
        Path | None, Option(help="Draw the parts in this .png, .jpg, .svg or .pdf file.")
    ] = None,
    factors: Annotated[
        Path | None, Option(help="Write the parts to this .csv, .parquet or .json file.")
    ] = None,
    weights: Annotated[Path | None, Option(help="Write each row's weights to such a file.")] = None,
    dry_run: DryRun = False,
    save: Results = shared(results.saving),
    finding: Options = shared(reading),
    settings: Options = shared(options.fitting),
    _: None = shared(options.threading),
    show: Output = shared(results.printing),
) -> None:
    """Find the parts of pictures, spectra or a table of numbers."""
    from dyadica.tasks.parts import check_picture_name

    if dry_run:
        show_reading(sources, "numbers", finding, show)
        return
    targets = [path for path in (picture, factors, weights, save.model) if path]
    if len({path.resolve() for path in targets}) < len(targets):
        raise InputError("Each output needs a file of its own.")
    results.check_target(picture, sources)
    if picture:
        check_picture_name(picture)
    write_factors, write_weights = (
        results.exporting(None, path, sources) for path in (factors, weights)
    )
    count = None if k is None else options.whole_number(k, "-k")
    task = dyadica.Parts(count, model=model, **settings).fit(sources, **finding)
    save(task)
    if factors:
        write_factors(task.factors())
    if weights:
        write_weights(task.mixtures())
    if picture:
        task.picture(picture)
    log.info(
        f"Drew the parts in {picture}." if picture else "To see them, add --picture parts.png."
    )
    show(task.parts(n))
