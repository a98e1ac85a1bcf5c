"""Finding estimators that no list of tests names, so that a new one is tested without being added."""

from sklearn.base import BaseEstimator

import dyadica as dy


def unlisted(listed, portable=False, **settings):
    """Each other exported matrix estimator, with those of the settings that it has."""
    known = {dy.Vectorizer, *map(type, listed)}
    exported = (getattr(dy, name) for name in dy.__all__)
    kinds = [
        kind for kind in exported if isinstance(kind, type) and issubclass(kind, BaseEstimator)
    ]
    models = [kind() for kind in kinds if kind not in known]
    for model in models:
        model.set_params(**{name: settings[name] for name in settings.keys() & model.get_params()})
    if portable:
        return [model for model in models if hasattr(model, "client") and model._solver().portable]
    return models
