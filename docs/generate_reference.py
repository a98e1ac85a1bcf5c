"""Write docs/reference.md from the command line's options and the public docstrings."""

import inspect
import re
from itertools import groupby
from pathlib import Path

import griffe
import typer.main

import dyadica
from dyadica.cli import app

PAGE = Path(__file__).with_name("reference.md")


def _commands(group, prefix):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def _usage(argument):
    name = (argument.metavar or argument.name.upper()) + "..." * (argument.nargs != 1)
    return name if argument.required else f"[{name}]"


def _meaning(command, parameter):
    kind = repr(inspect.signature(command.callback).parameters[parameter.name].annotation)
    choices = "".join(re.findall(r"Literal\[(.*?)\]", kind)).replace("'", "")
    return parameter.help + f" One of: {choices}." * bool(choices)


def _command(name, command):
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    lines = [f"### `{' '.join([name, *map(_usage, arguments)])}`", "", command.help, ""]
    lines += [f"- `{_usage(p)}`: {_meaning(command, p)}" for p in arguments]
    lines += [""] * bool(arguments)
    options = [p for p in command.params if p.param_type_name == "option"]
    if options:
        lines += ["| Option | Default | Meaning |", "| --- | --- | --- |"]
    for option in options:
        flags = ", ".join(f"`{flag}`" for flag in (*option.opts, *option.secondary_opts))
        default = "" if option.default is None or option.default is False else f"`{option.default}`"
        lines.append(f"| {flags} | {default} | {_meaning(command, option)} |")
    return [*lines, ""] if options else lines


def _signature(name, function):
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def _entries(title, entries):
    """A section of a docstring as a table. Names that share a description share a row."""
    yield from (f"| {title} | Meaning |", "| --- | --- |")
    for meaning, same in groupby(entries, lambda entry: " ".join(entry.description.split())):
        names = ", ".join(f"`{entry.name}`" for entry in same)
        yield f"| {names} | {meaning.replace('|', '&#124;')} |"
    yield ""


def _docstring(value):
    for section in griffe.Docstring(value.__doc__ or "").parse("numpy", warnings=False):
        if isinstance(section.value, str):
            yield from (section.value, "") if section.value else ()
        else:
            yield from _entries(section.kind.value.capitalize(), section.value)


def _members(cls):
    """Its methods, and the properties that have a docstring, inherited ones included."""
    for name in sorted(name for name in dir(cls) if not name.startswith("_")):
        member = inspect.getattr_static(cls, name)
        function = member.fget if isinstance(member, property) else inspect.unwrap(member)
        if not inspect.isfunction(function) or not function.__module__.startswith("dyadica"):
            continue
        if function.__module__ == "dyadica.schema" or isinstance(member, classmethod):
            continue
        if not isinstance(member, property):
            yield f"#### `{cls.__name__}.{_signature(name, function)}`", function
        elif function.__doc__:
            yield f"#### `{cls.__name__}.{name}`", function


def _public(name, value):
    if inspect.ismodule(value):
        for member in value.__all__:
            yield from _public(f"{name}.{member}", getattr(value, member))
    elif inspect.isclass(value) and issubclass(value, Exception):
        yield from (f"### `{name}`", "", *_docstring(value))
    else:
        yield from (f"### `{_signature(name, value)}`", "", *_docstring(value))
        for heading, member in _members(value) if inspect.isclass(value) else ():
            yield from (heading, "", *_docstring(member))


def render():
    lines = ["# Reference", "", "`python docs/generate_reference.py` writes this page.", ""]
    lines += ["## Commands", ""]
    for name, command in _commands(typer.main.get_command(app), "dyadica"):
        lines += _command(name, command)
    lines += ["## Python", ""]
    for name in dyadica.__all__:
        lines += _public(f"dy.{name}", getattr(dyadica, name))
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(render(), "utf-8")
