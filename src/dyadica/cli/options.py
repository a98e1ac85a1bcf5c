"""The options that commands share for reading and fitting."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option
from typer.models import OptionInfo

import dyadica
from dyadica.cli.application import shared
from dyadica.messages import InputError
from dyadica.models.registry import Job

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

# Not n_topics, which is also a setting of spectral clustering.
HAVE_FLAGS = ("model", "n_clusters", "n_communities", "n_parts", "seed_words", "client", "embed")

Options = dict[str, Any]
Sources = Annotated[
    list[Path], Argument(metavar="SOURCE", help="Files, folders or globs; - for standard input.")
]
Memory = Annotated[
    str | None, Option(help="Stream the files, and stay within this size, such as 2GB.")
]
ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]
Count = Annotated[int, Option("-n", metavar="N", min=1, help="How many to list.")]
Seed = Annotated[int, Option(help="One seed gives one result.")]
DateFormat = Annotated[
    str | None, Option(help="Such as %d/%m/%Y, for dates that could be read two ways.")
]
TextColumns = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="The column of text; repeat it to join several."),
]
Encoding = Annotated[str | None, Option(help="Of text files, if not UTF-8.")]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether the first row names the columns.")
]


def given(**options: object) -> Options:
    return {name: value for name, value in options.items() if value is not None}


def refuse(names: Iterable[str], where: str) -> None:
    """An option that would change nothing is an error, and is named by its flag."""
    for name in sorted(names):
        flag = f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}"
        raise InputError(f"{flag} does not apply {where}.")


def whole_number(text: str, flag: str, otherwise: str = "") -> int:
    if not text.isdecimal():
        raise InputError(f"{flag} must be a whole number{otherwise}; got {text!r}.")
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


def column(of: str) -> OptionInfo:
    return Option(metavar="COLUMN", help=f'The column of {of}: a name, a place from 1, or "none".')


def number_of(things: str) -> OptionInfo:
    return Option("-k", metavar="N|auto", help=f"The number of {things}.")


def how_many(things: str) -> OptionInfo:
    return Option("-n", metavar="N", min=1, help=f"How many {things} to list.")


def names_in(job: "Job[DataclassInstance]") -> str:
    *first, last = job.models
    return f"{', '.join(first)} or {last}"


def model_of(job: "Job[DataclassInstance]", more: str = "") -> OptionInfo:
    return Option(metavar="NAME", help=f"{names_in(job)}.{more}")


def document_columns(
    text_col: TextColumns = None,
    id_col: Annotated[str | None, column("ids")] = None,
    title_col: Annotated[str | None, column("titles")] = None,
    date_col: Annotated[str | None, column("dates")] = None,
    label_col: Annotated[str | None, column("labels")] = None,
    layout: Annotated[
        Literal["table", "lines", "whole", "counts"] | None,
        Option(help="A document a row, a line or a file; or a column of counts for each term."),
    ] = None,
    terms: Annotated[
        Path | None, Option(help="For a matrix of counts: a file with a term a line.")
    ] = None,
    encoding: Encoding = None,
    header: Header = None,
) -> Options:
    return given(**locals())


def kept_columns(
    keep_col: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A column for the model to keep; may be repeated."),
    ] = None,
) -> Options:
    return given(keep_col=keep_col or None)


def documents_to_add(
    finding: Options = shared(document_columns), keeping: Options = shared(kept_columns)
) -> Options:
    return finding | keeping


def event_columns(
    user_col: Annotated[str | None, column("users")] = None,
    item_col: Annotated[str | None, column("items")] = None,
    rating_col: Annotated[str | None, column("ratings")] = None,
    count_col: Annotated[str | None, column("quantities")] = None,
    event_col: Annotated[str | None, column("kinds of event")] = None,
    order_col: Annotated[str | None, column("orders")] = None,
    date_col: Annotated[str | None, column("dates")] = None,
    title_col: Annotated[str | None, column("titles")] = None,
    layout: Annotated[
        Literal["table", "lists", "baskets", "grid"] | None,
        Option(help="A row an event, a user's items a line, a basket a line, or users x items."),
    ] = None,
    unrated: Annotated[
        float | None, Option(help='The rating, such as -1, that stands for "seen, not rated".')
    ] = None,
    event_weights: Annotated[
        str | None,
        Option(metavar="KIND=WEIGHT,...", help="Such as view=0.1,cart=0.5, or 4=purchase."),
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
    layout: Annotated[
        Literal["table", "matrix"] | None, Option(help="An edge a row, or an adjacency matrix.")
    ] = None,
    encoding: Encoding = None,
    header: Header = None,
) -> Options:
    return given(**locals())


def any_layout(
    layout: Annotated[
        str | None, Option(metavar="NAME", help="As for the command that made the model.")
    ] = None,
) -> None:
    """As the last group of a command for several kinds of model, it widens their --layout."""


def vocabulary(
    language: Annotated[
        str | None, Option(help="For stop words and stems; by default, told from the text.")
    ] = None,
    stop_words: Annotated[
        Path | None, Option(help='A file of further words to leave out, or "none" to keep all.')
    ] = None,
    keep_words: Annotated[
        list[str] | None,
        Option(metavar="WORDS", help="Words to keep whatever else is said, with commas between."),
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
        bool, Option(help="Leave out markup, links, mentions, and shared headers and footers.")
    ] = True,
    keep: Annotated[
        list[str] | None,
        Option(
            metavar="RULES",
            help="Turn off some rules, with commas between: markup, hyphens, links, mentions, "
            "hashtags, encoded, boilerplate, copies, numbers, filler.",
        ),
    ] = None,
    codes: Annotated[
        bool, Option(help="Read log4j, C# and ORA-12154 as words; otherwise, only letters.")
    ] = True,
    encoding: Encoding = None,
) -> Options:
    options = given(
        language=language,
        max_features=max_features,
        stem=stem,
        phrases=phrases,
        clean=clean,
        codes=codes,
    )
    for name, lists in ("keep_words", keep_words), ("keep", keep):
        if lists:
            options[name] = [word.strip() for words in lists for word in words.split(",")]
    if min_df is not None:
        options["min_df"] = int(min_df) if min_df >= 1 and min_df.is_integer() else min_df
    if max_df is not None:
        options["max_df"] = int(max_df) if max_df > 1 and max_df.is_integer() else max_df
    if str(stop_words) == "none":
        options["stop_words"] = None
    elif stop_words is not None:
        lines = lines_of(stop_words, encoding)
        options["drop_words"] = [word for line in lines for word in line.replace(",", " ").split()]
    return options


def corpus(
    passages: Annotated[
        str | None,
        Option(
            metavar="N|auto|none",
            help="Fit to passages of about N words; by default 150, if the documents are long.",
        ),
    ] = None,
    finding: Options = shared(document_columns),
    counting: Options = shared(vocabulary),
) -> Options:
    options = finding | counting
    if passages == "none":
        options["passages"] = False
    elif passages not in (None, "auto"):
        options["passages"] = whole_number(str(passages), "--passages", ', "auto" or "none"')
    return options


def corpus_to_fit(
    reading: Options = shared(corpus), keeping: Options = shared(kept_columns)
) -> Options:
    return reading | keeping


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
        options["client"] = scheduler
    for setting in settings or ():
        name, value = pair(setting, "--set", "max_iter=50")
        if name in HAVE_FLAGS:
            raise InputError(f"{name} has a flag of its own. See --help.")
        try:
            options[name.replace("-", "_")] = json.loads(value.lower())
        except json.JSONDecodeError:
            options[name.replace("-", "_")] = value
    with nullcontext() if checkpoint is None else dyadica.checkpoints(checkpoint):
        yield options


def pair(text: str, what: str, example: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"{what} takes the form {example}; got {text!r}.")
    return name.strip(), value.strip()
