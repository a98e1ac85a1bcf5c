"""The errors that a user can mend."""


class DyadicaError(ValueError):
    """A fault in the user's data, settings or set-up, with a message that says how to mend it."""


class InputError(DyadicaError):
    """A source, a setting or a query that cannot be used as it is."""


class UnknownIdError(DyadicaError):
    """The model has no such user, item, document or word."""


class DamagedFileError(DyadicaError):
    """A model file is cut short or altered, or is no model file."""


class LimitError(DyadicaError):
    """The work would pass a limit of size or memory."""


class MissingDataError(DyadicaError):
    """The model was saved without the data that this needs."""


class MissingEncoderError(DyadicaError):
    """An encoder of texts is not on this machine, or cannot be fetched."""


def missing_extra(extra: str, module: str | None) -> DyadicaError:
    return DyadicaError(
        f"This needs the extra '{extra}', and {module} is missing. Install dyadica again "
        f'with it, as in pip install ".[{extra}]" or "dyadica[{extra}] @ git+URL".'
    )
