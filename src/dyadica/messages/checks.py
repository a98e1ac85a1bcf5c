"""Checks of the settings that a user gives."""

import sys
from collections.abc import Collection
from numbers import Integral, Real

from dyadica.messages.errors import InputError


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if not any(value == choice for choice in choices):
        raise InputError(f"{name} must be one of {', '.join(map(str, choices))}; got {value!r}.")


def check_integer(name: str, value: object, low: int = 1, high: float = float("inf")) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        bounds = f"{low} or more" if high == float("inf") else f"from {low} to {high:,}"
        raise InputError(f"{name} must be a whole number, {bounds}; got {value!r}.")


def check_number(
    name: str, value: object, low: float = 0, high: float = sys.float_info.max
) -> None:
    if not isinstance(value, Real) or not low <= float(value) <= high:
        bounds = f"{low:g} or more" if high == sys.float_info.max else f"from {low:g} to {high:g}"
        raise InputError(f"{name} must be a number, {bounds}; got {value!r}.")
