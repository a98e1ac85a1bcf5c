"""The jobs that people do, in their own ids: defaults, explanations and evaluation."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submodules=["evaluate"])
