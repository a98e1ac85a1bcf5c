"""Write docs/reference.md from the command line's options and the public docstrings."""

import inspect
import re
from pathlib import Path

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


def _documented(name, value, level):
    text = inspect.cleandoc(value.__doc__ or "")
    return [
        f"{level} `{_signature(name, value)}`",
        "",
        *(["```text", text, "```", ""] if text else []),
    ]


def _methods(cls):
    for name in sorted(dir(cls)):
        method = inspect.getattr_static(cls, name)
        own = inspect.isfunction(method) and method.__module__.startswith("dyadica")
        if own and not name.startswith("_"):
            text = inspect.cleandoc(method.__doc__ or "")
            summary, _, parameters = text.partition("Parameters\n----------\n")
            yield f"- `{_signature(name, method)}` {' '.join(summary.split())}".rstrip()
            for entry in filter(None, re.split(r"\n(?=\S)", parameters)):
                yield f"  - {' '.join(entry.split())}"


def render():
    lines = [
        "# Reference",
        "",
        "`python docs/generate_reference.py` writes this page.",
        "",
        "## Commands",
        "",
    ]
    for name, command in _commands(typer.main.get_command(app), "dyadica"):
        lines += _command(name, command)
    lines += ["## Python", ""]
    for name in dyadica.__all__:
        value = getattr(dyadica, name)
        if inspect.ismodule(value):
            for member in value.__all__:
                lines += _documented(f"dy.{name}.{member}", getattr(value, member), "###")
        elif inspect.isclass(value) and issubclass(value, Exception):
            lines += [f"### `dy.{name}`", "", value.__doc__, ""]
        else:
            lines += _documented(f"dy.{name}", value, "###")
            lines += [*_methods(value), ""] if inspect.isclass(value) else []
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(render(), "utf-8")
