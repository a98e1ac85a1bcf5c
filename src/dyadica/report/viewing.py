"""The methods that show a task. Templates and Matplotlib load only when one is called."""

import inspect
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar

from dyadica.io import files
from dyadica.messages import DyadicaError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SERVED_BY = {"topics": "documents", "clusters": "documents"}  # otherwise, the kind's own name
Numbers = Sequence[int] | int | None


def gatherer_of(kind: str) -> Any:
    """The module that makes the page and the plots of this kind of model."""
    return import_module(f"dyadica.report.{SERVED_BY.get(kind, kind)}")


class Viewing:
    kind: ClassVar[str]
    _facts: dict[str, Any]

    @property
    def facts(self) -> dict[str, Any]:
        raise NotImplementedError

    @property
    def _gatherer(self) -> Any:
        self.facts  # noqa: B018  (refuses a task that is not fitted)
        return gatherer_of(self.kind)

    def _report_options(self) -> list[str]:
        return list(inspect.signature(self._gatherer.page).parameters)[1:]

    def report(
        self,
        path: files.PathLike,
        *,
        title: str | None = None,
        data: bool = True,
        sources: bool = False,
        **options: Any,
    ) -> None:
        """Write one HTML page that opens offline and can be e-mailed.

        Parameters
        ----------
        title : the page's heading; by default, what the model holds.
        data : False leaves out the ids, titles and excerpts of documents, rows and nodes.
        sources : also name the files and columns that were read.
        date_format : for topics and clusters whose dates could be read two ways.
        users : for recommenders; True adds some users' ids, histories and recommendations.
        refit : for recommenders; False skips the evaluation and tastes that need further fits.
        """
        from dyadica.report.making import finished
        from dyadica.report.views.page import html

        if foreign := options.keys() - self._report_options():
            raise DyadicaError(f"The report of a {self.kind} model has no option {min(foreign)!r}.")
        with files.replacing(path) as draft:
            page = finished(self._gatherer.page(self, data, **options), self, title, sources)
            draft.write_bytes(html(page).encode(errors="replace"))

    def _repr_html_(self) -> str | None:
        from dyadica.report.views.page import notebook_html

        return notebook_html(repr(self), self._gatherer.summary(self)) if self._facts else None

    def _plot(self, name: str, *arguments: Any) -> "Figure":
        offered = [name for name in dir(self._gatherer) if name.startswith("plot_")]
        if f"plot_{name}" not in offered:
            raise DyadicaError(
                f"A {self.kind} model has no plot_{name}. It has {', '.join(offered)} and "
                "plot_convergence."
            )
        return getattr(self._gatherer, f"plot_{name}")(self, *arguments)

    def plot(self) -> "Figure":
        """The first figure to look at: the words, the long tail, the parts or the graph."""
        return self._plot(self._gatherer.MAIN_PLOT)

    def plot_words(self, n: int = 10, *, relevance: float = 1.0, only: Numbers = None) -> "Figure":
        """Bars for the `words` of each topic or cluster: the first 30, or `only` these numbers."""
        return self._plot("words", n, relevance, only)

    def plot_map(self) -> "Figure":
        """Topics or clusters as bubbles, the closer the more their words agree."""
        return self._plot("map")

    def plot_heatmap(self, n: int = 400) -> "Figure":
        """The weights of up to n documents, drawn at random, on each topic or cluster."""
        return self._plot("heatmap", n)

    def plot_trends(
        self, period: str = "auto", *, date_format: str | None = None, only: Numbers = None
    ) -> "Figure":
        """The share of each topic or cluster over time: the first 30, or `only` these numbers."""
        return self._plot("trends", period, date_format, only)

    def plot_long_tail(self) -> "Figure":
        """A recommender's items by popularity."""
        return self._plot("long_tail")

    def plot_evaluation(self) -> "Figure":
        """A recommender beside popularity, both fitted again without some held-out pairs."""
        return self._plot("evaluation")

    def plot_tastes(self, n: int = 8) -> "Figure":
        """Bars for the top n items of each of a recommender's `tastes`, up to 30 of them."""
        return self._plot("tastes", n)

    def plot_parts(self) -> "Figure":
        """A montage, spectra with their maps, or a table's strongest columns."""
        return self._plot("parts")

    def plot_graph(self) -> "Figure":
        """A graph, coloured by community."""
        return self._plot("graph")

    def plot_convergence(self) -> "Figure":
        """The loss at each iteration of the fit."""
        from dyadica.report.making import curves
        from dyadica.report.views import plots

        if not (self.facts and (found := curves(self))):
            raise DyadicaError("This model keeps no history of its loss.")
        return plots.convergence(found)
