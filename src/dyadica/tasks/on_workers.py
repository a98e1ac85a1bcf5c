"""Results that Dask's workers write themselves, into a folder that all can reach."""

from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from dyadica.engine.devices import cluster_of
from dyadica.engine.distributed.placement import map_on
from dyadica.engine.threads import Span, spans_by_size
from dyadica.io import files
from dyadica.io.documents.options import DocumentOptions
from dyadica.io.documents.pieces import document_pieces, documents_of, ids_by_piece
from dyadica.io.tabular.pieces import WORKER_BUDGET, Piece
from dyadica.messages import InputError, say, silenced

if TYPE_CHECKING:
    from dyadica.tasks.documents.task import DocumentTask
    from dyadica.tasks.recommender.task import Recommender

USERS_IN_A_FILE = 50_000


def _empty_folder(path: files.PathLike) -> Path:
    folder = Path(path).expanduser().resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"The workers write into a new or empty folder, and {path} is neither.")
    folder.mkdir(exist_ok=True)
    return folder


def _write(frame: pl.DataFrame, folder: Path, number: int) -> int:
    with files.replacing(folder / f"part-{number:05}.parquet") as draft:
        frame.write_parquet(draft)
    return len(frame)


def _apply(
    task: "DocumentTask",
    options: DocumentOptions,
    passages: bool,
    folder: Path,
    item: tuple[int, Piece, pl.Series],
) -> int:
    number, piece, ids = item
    with silenced():
        documents = documents_of(piece, options).with_columns(ids)
        mixtures = task.apply(documents, text_col="text", id_col="id", passages=passages)
    if passages and "page" not in mixtures:  # other pieces may have pages
        mixtures.insert_column(2, pl.lit(None, pl.Int64).alias("page"))
    return _write(mixtures, folder, number)


def write_mixtures(
    task: "DocumentTask",
    source: Any,
    folder: files.PathLike,
    *,
    client: Any,
    passages: bool = False,
    **options: Any,
) -> None:
    """`task.apply(source, passages=passages)`, from CSV, JSON Lines or Parquet files."""
    if passages:
        task.state.check_has_passages()
    device = "cpu" if client is None else cluster_of(client)
    options = task.state.origin.preferred_columns | options
    parts, finding = document_pieces(source, DocumentOptions(**options), device, WORKER_BUDGET)
    items = list(zip(count(), parts, ids_by_piece(parts, finding, device)))
    rows = map_on(device, partial(_apply, task, finding, passages, _empty_folder(folder)), items)
    say("wrote_rows", rows=sum(rows), path=folder)


def _recommend(
    task: "Recommender", options: dict[str, Any], folder: Path, item: tuple[int, Span]
) -> int:
    number, (first, last) = item
    return _write(
        task.recommend(task.state.user_directory.ids[first:last], **options), folder, number
    )


def write_recommendations(
    task: "Recommender", folder: files.PathLike, *, client: Any, **options: Any
) -> None:
    """`task.recommend(**options)` for every user. Each worker gets a copy of the model."""
    device = "cpu" if client is None else cluster_of(client)
    spans = spans_by_size(task.state.n_users, USERS_IN_A_FILE)
    rows = map_on(
        device, partial(_recommend, task, options, _empty_folder(folder)), list(enumerate(spans))
    )
    say("wrote_rows", rows=sum(rows), path=folder)
