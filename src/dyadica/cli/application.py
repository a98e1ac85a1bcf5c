"""The application, and commands that are put together from groups of options."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from copy import copy
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any

import typer

PLAIN: dict[str, Any] = {"rich_markup_mode": None, "no_args_is_help": True}
app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    **PLAIN,
)


def narrowed(whole: typer.Typer, arguments: Sequence[str]) -> typer.Typer:
    """With only the command that is asked for, since Typer builds every option of all of them."""
    asked = [entry for entry in whole.registered_commands if entry.name in arguments[:1]]
    if not asked:
        return whole
    part = copy(whole)
    part.registered_commands, part.registered_groups = asked, []
    return part


@dataclass(frozen=True)
class Group:
    """As a parameter's default: take this function's options too, and pass what it returns."""

    gather: Callable[..., Any]


class _Inputs:
    """As a parameter's default: pass every path that the command was given to read."""


INPUTS: Any = _Inputs()
OUTPUTS = "output", "report", "picture", "factors", "weights"  # the options that name one


def _inputs(values: dict[str, object]) -> list[Path]:
    read = [value for name, value in values.items() if name not in OUTPUTS]
    each = [part for value in read for part in (value if isinstance(value, list) else [value])]
    return [value for value in each if isinstance(value, Path)]


def shared(gather: Callable[..., Any]) -> Any:
    return Group(gather)


def parameters_of(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """A function's own parameters, and then those of its groups."""
    declared = inspect.signature(function).parameters
    found = {name: p for name, p in declared.items() if not isinstance(p.default, Group | _Inputs)}
    for group in (p.default for p in declared.values() if isinstance(p.default, Group)):
        found |= parameters_of(group.gather)
    return found


def _call(function: Callable[..., Any], values: dict[str, Any], stack: ExitStack) -> Any:
    arguments = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if isinstance(parameter.default, Group):
            arguments[name] = _call(parameter.default.gather, values, stack)
        else:
            arguments[name] = _inputs(values) if parameter.default is INPUTS else values[name]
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
