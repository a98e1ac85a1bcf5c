"""The application, and the groups of options that its commands share."""

import inspect
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

import dyadica
from dyadica.messages import DyadicaError, note

PLAIN: dict[str, Any] = {"rich_markup_mode": None, "no_args_is_help": True}
app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    **PLAIN,
)

FILE_FORMS, PAGE_ENDINGS = ("csv", "parquet", "json", "jsonl"), ("html", "htm")
# Named here because --help does not load the tasks, which check them.
MODELS = {
    "topics": "lda, nmf, plsa, poisson or lsa",
    "clusters": "gmm, kmeans or spectral",
    "parts": "nmf, pca, convex or cur",
}
# Not n_topics, which is also a setting of spectral clustering.
HAVE_FLAGS = ("model", "n_clusters", "n_communities", "n_parts", "seed_words", "client")

Options = dict[str, Any]
Sources = Annotated[
    list[Path], Argument(metavar="SOURCE", help="Files, folders or globs; - for standard input.")
]
Memory = Annotated[
    str | None, Option(help="Stream the files, and stay within this size, such as 2GB.")
]
ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]
SaveTo = Annotated[Path | None, Option("--output", "-o", help="Write the model to this file.")]
ExportTo = Annotated[
    Path | None, Option("--output", "-o", help="Write to a .csv, .parquet, .json or .jsonl file.")
]
Count = Annotated[int, Option("-n", metavar="N", min=1, help="How many to list.")]
Keep = Annotated[bool, Option("--data/--no-data", help="Keep the training data in the model file.")]
Seed = Annotated[int, Option(help="One seed gives one result.")]
DateFormat = Annotated[
    str | None, Option(help="Such as %d/%m/%Y, for dates that could be read two ways.")
]
Form = Annotated[
    Literal["table", "json", "jsonl", "csv"] | None,
    Option("--format", help="How to print the result."),
]
Encoding = Annotated[str | None, Option(help="Of text files, if not UTF-8.")]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether the first row names the columns.")
]


@dataclass(frozen=True)
class Group:
    """As a parameter's default: take this function's options too, and pass what it returns."""

    gather: Callable[..., Any]


def shared(gather: Callable[..., Any]) -> Any:
    return Group(gather)


def parameters_of(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """A function's own parameters, and then those of its groups."""
    own = inspect.signature(function).parameters
    found = {name: p for name, p in own.items() if not isinstance(p.default, Group)}
    for group in (p.default for p in own.values() if isinstance(p.default, Group)):
        found |= parameters_of(group.gather)
    return found


def _call(function: Callable[..., Any], values: Options, stack: ExitStack) -> Any:
    arguments = {
        name: _call(p.default.gather, values, stack)
        if isinstance(p.default, Group)
        else values[name]
        for name, p in inspect.signature(function).parameters.items()
    }
    result = function(**arguments)
    return stack.enter_context(result) if isinstance(result, AbstractContextManager) else result


def command(parent: typer.Typer = app) -> Callable[[Callable[..., None]], Callable[..., None]]:
    def register(function: Callable[..., None]) -> Callable[..., None]:
        @wraps(function)
        def run(**values: Any) -> None:
            with ExitStack() as stack:
                _call(function, values, stack)

        parameters = parameters_of(function)
        run.__signature__ = inspect.Signature(list(parameters.values()))  # type: ignore[attr-defined]
        run.__annotations__ = {name: p.annotation for name, p in parameters.items()}
        parent.command(function.__name__)(run)
        return function

    return register


def given(**options: Any) -> Options:
    return {name: value for name, value in options.items() if value is not None}


def refuse(names: Iterable[str], where: str) -> None:
    """An option that would change nothing is an error, and is named by its flag."""
    for name in sorted(names):
        flag = f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}"
        raise DyadicaError(f"{flag} does not apply {where}.")


def whole_number(text: str, flag: str, otherwise: str = "") -> int:
    if not text.isdecimal():
        raise DyadicaError(f"{flag} must be a whole number{otherwise}; got {text!r}.")
    return int(text)


def k_or_auto(text: str) -> int | str:
    return text if text == "auto" else whole_number(text, "-k", ' or "auto"')


def listed(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def lines_of(path: Path, encoding: str | None = None) -> list[str]:
    from dyadica.io.files import read_text

    return [
        line.strip() for line in read_text(path, encoding or "utf-8").splitlines() if line.strip()
    ]


def column(of: str) -> Any:
    return Option(metavar="COLUMN", help=f'The column of {of}: a name, a place from 1, or "none".')


def number_of(things: str) -> Any:
    return Option("-k", metavar="N|auto", help=f"The number of {things}.")


def how_many(things: str) -> Any:
    return Option("-n", metavar="N", min=1, help=f"How many {things} to list.")


def model_of(kind: str, more: str = "") -> Any:
    return Option(metavar="NAME", help=f"{MODELS[kind]}.{more}")


def document_columns(
    text_col: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="The column of text; repeat it to join several."),
    ] = None,
    id_col: Annotated[str | None, column("ids")] = None,
    title_col: Annotated[str | None, column("titles")] = None,
    date_col: Annotated[str | None, column("dates")] = None,
    label_col: Annotated[str | None, column("labels")] = None,
    encoding: Encoding = None,
    header: Header = None,
) -> Options:
    return given(**locals())


def event_columns(
    user_col: Annotated[str | None, column("users")] = None,
    item_col: Annotated[str | None, column("items")] = None,
    rating_col: Annotated[str | None, column("ratings")] = None,
    count_col: Annotated[str | None, column("quantities")] = None,
    order_col: Annotated[str | None, column("orders")] = None,
    date_col: Annotated[str | None, column("dates")] = None,
    title_col: Annotated[str | None, column("titles")] = None,
    layout: Annotated[
        Literal["table", "lists", "baskets", "grid"] | None,
        Option(help="A row an event, a user's items a line, a basket a line, or users x items."),
    ] = None,
    date_format: DateFormat = None,
    encoding: Encoding = None,
    header: Header = None,
) -> Options:
    return given(**locals())


def edge_columns(
    source_col: Annotated[str | None, column("each edge's first node")] = None,
    target_col: Annotated[str | None, column("each edge's second node")] = None,
    weight_col: Annotated[str | None, column("weights")] = None,
    encoding: Encoding = None,
    header: Header = None,
) -> Options:
    return given(**locals())


def vocabulary(
    language: Annotated[
        str | None, Option(help="For stop words and stems; by default, told from the text.")
    ] = None,
    stop_words: Annotated[
        str | None, Option(help='A file of further words to leave out, or "none" to keep all.')
    ] = None,
    min_df: Annotated[
        float | None, Option(help="The fewest documents for a term: a number, or a share below 1.")
    ] = None,
    max_df: Annotated[
        float | None, Option(help="The most documents for a term: a share up to 1, or a number.")
    ] = None,
    max_features: Annotated[int | None, Option(help="Keep at most this many terms.")] = None,
    stem: Annotated[bool, Option("--stem", help="Merge words that share a stem.")] = False,
    phrases: Annotated[
        bool, Option("--phrases", help='Count pairs such as "interest rate" as terms.')
    ] = False,
    clean: Annotated[
        bool, Option(help="Leave out links, encoded data, and shared headers and footers.")
    ] = True,
    encoding: Encoding = None,
) -> Options:
    options = given(
        language=language, max_features=max_features, stem=stem, phrases=phrases, clean=clean
    )
    if min_df is not None:
        options["min_df"] = int(min_df) if min_df >= 1 and min_df.is_integer() else min_df
    if max_df is not None:
        options["max_df"] = int(max_df) if max_df > 1 and max_df.is_integer() else max_df
    if stop_words == "none":
        options["stop_words"] = None
    elif stop_words is not None:
        lines = lines_of(Path(stop_words), encoding)
        options["drop_words"] = [word for line in lines for word in line.replace(",", " ").split()]
    return options


def corpus(
    finding: Options = shared(document_columns), counting: Options = shared(vocabulary)
) -> Options:
    return finding | counting


def threading(
    threads: Annotated[
        int | None, Option(help="By default, all cores. Results do not depend on it.")
    ] = None,
) -> None:
    if threads is not None:
        dyadica.set_threads(threads)


@contextmanager
def fitting(
    seed: Seed = 0,
    settings: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="NAME=VALUE",
            help="A setting of the model, as in Python; may be repeated.",
        ),
    ] = None,
    device: Annotated[str, Option(help="cpu or cuda.")] = "cpu",
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS|local", help="Fit on a Dask cluster.")
    ] = None,
    checkpoint: Annotated[
        Path | None, Option(help="Save progress in this folder, and resume from it.")
    ] = None,
) -> Iterator[Options]:
    options: Options = {"random_state": seed, "verbose": True} | (
        {} if device == "cpu" else {"device": device}
    )
    if scheduler is not None:
        from dyadica.engine.devices import with_client

        options = with_client(options | {"client": scheduler})
    for setting in settings or ():
        name, value = pair(setting, "--set", "max_iter=50")
        if name in HAVE_FLAGS:
            raise DyadicaError(f"{name} has a flag of its own. See --help.")
        try:
            options[name.replace("-", "_")] = json.loads(value.lower())
        except json.JSONDecodeError:
            options[name.replace("-", "_")] = value
    with nullcontext() if checkpoint is None else dyadica.checkpoints(checkpoint):
        yield options


def pair(text: str, what: str, example: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise DyadicaError(f"{what} takes the form {example}; got {text!r}.")
    return name.strip(), value.strip()


@dataclass(frozen=True)
class Output:
    form: str
    path: Any = None
    scheduler: str | None = None

    def protect(self, *inputs: Any) -> None:
        check_target(self.path, *inputs)

    def __call__(self, result: Any) -> None:
        from dyadica.cli.output import write

        write(result, self.form, self.path)


def printing(form: Form = None) -> Output:
    return Output(form or "table")


def _ending(path: Path) -> str:
    return path.suffix.lower()[1:]


def exporting(form: Form = None, output: ExportTo = None) -> Output:
    if output is None:
        return printing(form)
    if _ending(output) not in FILE_FORMS and form is None:
        raise DyadicaError(
            f"Cannot tell what to write to {output}. End its name in .csv, .parquet, .json or "
            ".jsonl."
        )
    if _ending(output) in FILE_FORMS and form not in (None, _ending(output)):
        raise DyadicaError(f"--format {form} does not match the name {output}.")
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
) -> Output:
    if scheduler is None:
        return exporting(form, output)
    if output is None or form is not None:
        raise DyadicaError(
            "With --scheduler, the workers write Parquet files. Name a folder with -o."
        )
    return Output("parquet", output, scheduler)


def check_target(path: Path | None, *inputs: Any) -> None:
    from dyadica.io.files import check_output

    if path is not None:
        check_output(path, [source for source in inputs if source is not None])


@dataclass(frozen=True)
class Results:
    """The files that a fitting command writes."""

    model: Path | None
    data: bool = True
    report: Path | None = None

    def protect(self, *inputs: Any) -> None:
        check_target(self.model, *inputs)
        check_target(self.report, *inputs)
        if self.model and _ending(self.model) in (*FILE_FORMS, *PAGE_ENDINGS):
            raise DyadicaError(
                f"Here -o names the model file, such as {self.model.with_suffix('.dy')}. "
                "`show`, `apply` and `report` then write tables and pages from it."
            )
        if self.report and _ending(self.report) not in PAGE_ENDINGS:
            raise DyadicaError(f"A report is a web page. End its name in .html; got {self.report}.")

    def __call__(self, task: Any) -> None:
        if self.model is not None:
            task.save(self.model, data=self.data)
            note(f"Saved the model to {self.model}.")
        if self.report is not None:
            task.report(self.report, data=self.data)
            note(f"Wrote the report to {self.report}.")


def saving(
    output: SaveTo = None,
    data: Keep = True,
    report: Annotated[Path | None, Option(help="Also write a report to this .html file.")] = None,
) -> Results:
    return Results(output, data, report)


def opened(path: Path, method: str) -> Any:
    """The model in a file, if it is of a kind that can do this."""
    task = dyadica.load(path)
    if not hasattr(task, method):
        makers = {
            "topics": dyadica.Topics,
            "cluster": dyadica.Clusters,
            "train": dyadica.Recommender,
            "parts": dyadica.Parts,
            "communities": dyadica.Communities,
        }
        able = [f"`dyadica {name}`" for name, kind in makers.items() if hasattr(kind, method)]
        raise DyadicaError(
            f"{path} holds a {task.kind} model, and this needs one from {' or '.join(able)}."
        )
    return task
