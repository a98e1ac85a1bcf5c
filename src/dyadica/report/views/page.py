"""One HTML page that holds its own data, styles and scripts, and may load nothing else."""

import base64
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import jinja2
import numpy as np
import polars as pl
from markupsafe import Markup

from dyadica.messages import DyadicaError, counted

STATIC = Path(__file__).with_name("static")
LIBRARY = ("bokeh.min.js", "bokeh-api.min.js")  # each starts with its licence
SHARED_SCRIPTS = "elements", "address", "choosing", "search", "charts"
SCRIPTS = {
    "documents": ("naming", "words", "texts", "time", "comparing", "maps", "page"),
    "recommender": ("items", "page"),
    "communities": ("graph", "page"),
    "parts": ("page",),
}
LONGEST_TEXT, DIGITS, NOTEBOOK_ROWS = 300, 4, 20


@dataclass(frozen=True)
class Page:
    """`layout` names the template and the scripts. Both read `data`; the template reads `text`."""

    layout: str
    title: str
    data: Mapping[str, object]
    text: Mapping[str, object]
    settings: Mapping[str, str] = field(default_factory=dict)  # to list beside those of `info`


def clipped(text: pl.Expr, length: int = LONGEST_TEXT) -> pl.Expr:
    text = text.cast(pl.String)
    return pl.when(text.str.len_chars() > length).then(text.str.head(length) + "…").otherwise(text)


def _plain(value: object) -> object:
    """A frame as its columns, without the digits that no chart shows."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if not isinstance(value, pl.DataFrame):
        raise TypeError(f"A page cannot hold a {type(value).__name__}.")
    by_type = pl.selectors.by_dtype
    short = pl.element().cast(pl.Float64).round_sig_figs(DIGITS)
    return value.with_columns(
        by_type(pl.Float32).cast(pl.Float64).round_sig_figs(DIGITS),
        by_type(pl.List(pl.Float32)).list.eval(short),
        by_type(pl.Date).cast(pl.String),
    ).to_dict(as_series=False)


def _percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.0005 or not share else "<0.1%"


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("dyadica.report.views"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {
        "default": _plain,
        "ensure_ascii": False,
        "allow_nan": False,
        "separators": (",", ":"),
    }
    templates.filters |= {"percent": _percent, "counted": counted}
    return templates


def bytes_of(data: Mapping[str, object]) -> int:
    """How much of a page this data would take."""
    return len(_templates().call_filter("tojson", data).encode(errors="replace"))


def _library() -> str:
    """BokehJS, from the installed package. Importing that would take longer than the report."""
    spec = find_spec("bokeh")
    folder = Path(spec.origin if spec and spec.origin else "").parent / "server/static/js"
    if not spec or not all((folder / name).is_file() for name in LIBRARY):
        raise DyadicaError("A report needs the scripts of the package bokeh. Install it again.")
    return "\n".join((folder / name).read_text("utf-8") for name in LIBRARY)


def _static(*names: str) -> str:
    return "\n".join((STATIC / name).read_text("utf-8") for name in names)


def html(page: Page) -> str:
    ours = [f"shared/{name}.js" for name in SHARED_SCRIPTS]
    ours += [f"{page.layout}/{name}.js" for name in SCRIPTS[page.layout]]
    # Ours comes first, so that lists and buttons work while the library is still being read.
    scripts = [_static(*ours), _library()]
    digests = (base64.b64encode(hashlib.sha256(s.encode()).digest()).decode() for s in scripts)
    return (
        _templates()
        .get_template(f"{page.layout}.html")
        .render(
            title=page.title,
            data=page.data,
            styles=Markup(_static("report.css")),
            scripts=list(map(Markup, scripts)),
            allowed=" ".join(f"'sha256-{digest}'" for digest in digests),
            **page.text,
        )
    )


def notebook_html(title: str, table: pl.DataFrame) -> str:
    """A small table without scripts, in the notebook's own colours."""
    lists = pl.selectors.list().cast(pl.List(pl.String)).list.join(", ")
    shown = table.head(NOTEBOOK_ROWS).with_columns(lists).with_columns(clipped(pl.col(pl.String)))
    template = _templates().get_template("notebook.html")
    return template.render(title=title, table=shown, more=len(table) - len(shown))
