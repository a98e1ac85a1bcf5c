"""Where a command's results go, and the model files that it writes or opens."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NoReturn, Self, TypeVar

from typer import Option

import dyadica
from dyadica.cli.application import INPUTS
from dyadica.cli.options import ModelPath
from dyadica.messages import InputError, log

if TYPE_CHECKING:
    import polars as pl

    from dyadica.tasks.base import Task
    from dyadica.tasks.documents.task import DocumentTask
    from dyadica.tasks.loading import Fitted

Opened = TypeVar("Opened", bound="Task")
MADE_BY = {
    "topics": "topics",
    "clusters": "cluster",
    "recommender": "train",
    "parts": "parts",
    "communities": "communities",
}
FILE_FORMS, PAGE_ENDINGS = ("csv", "parquet", "json", "jsonl", "xlsx"), ("html", "htm")
SaveTo = Annotated[Path | None, Option("--output", "-o", help="Write the model to this file.")]
ExportTo = Annotated[
    Path | None,
    Option("--output", "-o", help="Write to a .csv, .xlsx, .parquet, .json or .jsonl file."),
]
Keep = Annotated[bool, Option("--data/--no-data", help="Keep the training data in the model file.")]
Form = Annotated[
    Literal["table", "json", "jsonl", "csv"] | None,
    Option("--format", help="How to print the result."),
]


@dataclass(frozen=True)
class Output:
    form: str
    path: Path | None = None
    scheduler: str | None = None

    def __call__(self, result: "pl.DataFrame | Iterable[pl.DataFrame]") -> None:
        from dyadica.cli.output import write

        write(result, self.form, self.path)

    def tables(self, tables: "Iterable[pl.DataFrame]") -> None:
        """Several for reading, each with its own columns."""
        from dyadica.cli.output import write_tables

        write_tables(tables, self.path)


def printing(form: Form = None) -> Output:
    return Output(form or "table")


def _ending(path: Path) -> str:
    return path.suffix.lower()[1:]


def exporting(
    form: Form = None, output: ExportTo = None, inputs: Sequence[Path] = INPUTS
) -> Output:
    if output is None:
        return printing(form)
    if _ending(output) not in FILE_FORMS and form is None:
        raise InputError(
            f"Cannot tell what to write to {output}. End its name in .csv, .xlsx, .parquet, .json "
            "or .jsonl."
        )
    if _ending(output) in FILE_FORMS and form not in (None, _ending(output)):
        raise InputError(f"--format {form} does not match the name {output}.")
    check_target(output, inputs)
    return Output(form or _ending(output), output)


def spreading(
    form: Form = None,
    output: ExportTo = None,
    scheduler: Annotated[
        str | None,
        Option(
            metavar="ADDRESS|local",
            help="Have Dask's workers write Parquet files into the folder -o.",
        ),
    ] = None,
    inputs: Sequence[Path] = INPUTS,
) -> Output:
    if scheduler is None:
        return exporting(form, output, inputs)
    if output is None or form is not None:
        raise InputError(
            "With --scheduler, the workers write Parquet files. Name a folder with -o."
        )
    return Output("parquet", output, scheduler)


def check_target(path: Path | None, inputs: Sequence[Path]) -> None:
    from dyadica.io.files import check_output

    if path is not None:
        check_output(path, inputs)


@dataclass(frozen=True)
class Results:
    """The files that a fitting command writes."""

    model: Path | None
    data: bool = True
    report: Path | None = None

    def checked(self, inputs: Sequence[Path]) -> Self:
        """Refuse, before any work is done, what cannot or should not be written."""
        check_target(self.model, inputs)
        check_target(self.report, inputs)
        if self.model and _ending(self.model) in (*FILE_FORMS, *PAGE_ENDINGS):
            raise InputError(
                f"Here -o names the model file, such as {self.model.with_suffix('.dy')}. "
                "`show`, `apply` and `report` then write tables and pages from it."
            )
        if self.model:
            from dyadica.store.model_file import check_replaceable

            check_replaceable(self.model)
        if self.report and _ending(self.report) not in PAGE_ENDINGS:
            raise InputError(f"A report is a web page. End its name in .html; got {self.report}.")
        return self

    def __call__(self, task: "Task") -> None:
        if self.model is not None:
            task.save(self.model, data=self.data)
            log.info(f"Saved the model to {self.model}.")
        if self.report is not None:
            task.report(self.report, data=self.data)
            log.info(f"Wrote the report to {self.report}.")


def saving(
    output: SaveTo = None,
    data: Keep = True,
    report: Annotated[Path | None, Option(help="Also write a report to this .html file.")] = None,
    inputs: Sequence[Path] = INPUTS,
) -> Results:
    return Results(output, data, report).checked(inputs)


def rewriting(model: ModelPath, output: SaveTo = None, inputs: Sequence[Path] = INPUTS) -> Results:
    """For a command that changes MODEL."""
    others = list(inputs)
    others.remove(model)
    check_target(output or model, others)
    Results(output).checked(others)
    return Results(output or model)


def _refuse(path: Path, task: "Task", kinds: Iterable[str]) -> NoReturn:
    commands = " or ".join(f"`dyadica {MADE_BY[kind]}`" for kind in kinds)
    raise InputError(f"{path} holds a {task.kind} model, and this needs one from {commands}.")


def loaded(path: Path, encoder: str | None = None) -> "Fitted":
    task = dyadica.load(path, encoder=encoder)
    task.verbose = True
    return task


def opened(path: Path, kind: type[Opened], encoder: str | None = None) -> Opened:
    task = loaded(path, encoder)
    if not isinstance(task, kind):
        from dyadica.tasks.loading import task_class

        _refuse(path, task, (name for name in MADE_BY if issubclass(task_class(name), kind)))
    return task


def opened_documents(path: Path, encoder: str | None = None) -> "DocumentTask":
    from dyadica.tasks.documents.task import DocumentTask

    return opened(path, DocumentTask, encoder)


def method_of(task: "Task", name: str, path: Path) -> Callable[..., "pl.DataFrame"]:
    """For a command that several unrelated kinds of model serve, each by a method of this name."""
    from dyadica.tasks.loading import task_class

    if not hasattr(task, name):
        _refuse(path, task, (kind for kind in MADE_BY if hasattr(task_class(kind), name)))
    return getattr(task, name)
