"""The keywords that readers take."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from inspect import signature
from typing import Any, ClassVar, Self

from dyadica.messages import InputError, listing


def check_names(given: Iterable[str], known: Collection[str], subject: str) -> None:
    for name in given:
        if name not in known:
            near = get_close_matches(name, known, n=1)
            advice = (
                f"Did you mean {near[0]}?" if near else f"These do: {listing(known, 40, False)}."
            )
            raise InputError(f"The option {name} does not apply to {subject}. {advice}")


def option_names(options: type) -> list[str]:
    return list(signature(options.__init__).parameters)[1:]  # type: ignore[misc]


class Options:
    """The base of a reader's dataclass of options. An unknown one is an `InputError`."""

    subject: ClassVar[str]

    def __new__(cls, *_: Any, **given: Any) -> Self:
        check_names(given, option_names(cls), cls.subject)
        return super().__new__(cls)
