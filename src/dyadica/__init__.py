"""dyadica finds the hidden factors in two-sided data: topics, tastes and parts.

Names load on first use, so that the command line starts quickly and the matrix estimators work
where Polars is not installed.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dyadica.public import *  # noqa: F403

__version__ = "0.1.0"
_MODULES = {
    "messages": "DyadicaError",
    "engine.threads": "get_threads set_threads",
    "io.corpus": "Corpus read_corpus",
    "io.interactions": "Interactions read_interactions",
    "estimators.factorisations": "NMF TruncatedSVD ImplicitALS",
    "estimators.topic_models": "LDA PLSA PoissonFactors",
    "estimators.ratings": "PMF BayesianPMF GaussianPLSA RBM",
    "estimators.vectorizer": "Vectorizer",
    "tasks.loading": "load",
    "tasks.topics": "Topics",
    "tasks.recommender": "Recommender",
    "tasks": "evaluate",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
__all__ = sorted(_HOMES)  # noqa: PLE0605


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dyadica' has no attribute {name!r}")
    if name == "evaluate":
        return import_module("dyadica.tasks.evaluate")
    return getattr(import_module(f"dyadica.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
