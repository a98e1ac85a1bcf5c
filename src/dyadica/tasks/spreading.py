"""Results that Dask's workers write themselves, into a folder that all can reach."""

from pathlib import Path
from typing import Any

import polars as pl

from dyadica.engine.devices import with_client
from dyadica.engine.threads import even_spans
from dyadica.io import files
from dyadica.io.corpus import DocumentOptions
from dyadica.io.pieces import Piece
from dyadica.io.streaming import CLUSTER_ROOM, mapped, pieces_of
from dyadica.messages import DyadicaError, counted, note, silenced

USERS_IN_A_FILE = 50_000


def _empty_folder(path: files.PathLike) -> Path:
    folder = Path(path).expanduser().resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise DyadicaError(f"The workers write into a new or empty folder, and {path} is neither.")
    folder.mkdir(exist_ok=True)
    return folder


def _write(frame: pl.DataFrame, folder: Path, number: int) -> int:
    with files.replacing(folder / f"part-{number:05}.parquet") as draft:
        frame.write_parquet(draft)
    return len(frame)


def _apply(shared: tuple[Any, DocumentOptions, Path], item: tuple[int, Piece]) -> int:
    (task, options, folder), (number, piece) = shared, item
    with silenced():
        return _write(
            task.apply(piece.documents(options), text_col="text", id_col="id"), folder, number
        )


def write_mixtures(
    task: Any, source: Any, folder: files.PathLike, *, client: Any, **options: Any
) -> None:
    """`task.apply(source)`, from CSV, JSON Lines or Parquet files with an id column."""
    device = with_client({"client": client}).get("device", "cpu")
    parts, finding = pieces_of(source, DocumentOptions(**options), device, CLUSTER_ROOM)
    if finding.id_col == "none":
        raise DyadicaError("The workers cannot number documents. Name their ids with --id-col.")
    rows = mapped(device, _apply, (task, finding, _empty_folder(folder)), list(enumerate(parts)))
    note(f"Wrote {counted(sum(rows), 'row')} to {folder}.")


def _recommend(shared: tuple[Any, dict[str, Any], Path], item: tuple[int, tuple[int, int]]) -> int:
    (task, options, folder), (number, (first, last)) = shared, item
    return _write(task.recommend(task.interactions.user_ids[first:last], **options), folder, number)


def write_recommendations(
    task: Any, folder: files.PathLike, *, client: Any, **options: Any
) -> None:
    """`task.recommend(**options)` for every user. Each worker gets a copy of the model."""
    device = with_client({"client": client}).get("device", "cpu")
    spans = even_spans(len(task.interactions.user_ids), USERS_IN_A_FILE)
    rows = mapped(
        device, _recommend, (task, options, _empty_folder(folder)), list(enumerate(spans))
    )
    note(f"Wrote {counted(sum(rows), 'row')} to {folder}.")
