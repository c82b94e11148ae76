"""Generate reference.md from the commands' help texts, and write it to stdout."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import typer

from recrush.cli.root import create_app

# Typer does not export the classes of its commands and parameters.
type Command = Any
type Parameter = Any

HEADER = """\
# Command reference

This page contains the `--help` of every command. `make reference` generates it."""


def iter_commands(group: Command, group_name: str) -> Iterator[tuple[str, Command]]:
    """Yield each command under `group`, with its full name."""
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from iter_commands(command, f"{group_name} {name}")
        else:
            yield f"{group_name} {name}", command


def render_page() -> str:
    """Return the Markdown of reference.md."""
    commands = dict(iter_commands(typer.main.get_command(create_app()), "recrush"))
    sections = [_render_command(name, command) for name, command in commands.items()]
    blocks = [HEADER, "## Commands", *sections, "## Options", _render_option_table(commands)]
    return "\n\n".join(blocks) + "\n"


def _get_options(command: Command) -> list[Parameter]:
    return [parameter for parameter in command.params if parameter.param_type_name == "option"]


def _format_usage(name: str, command: Command) -> str:
    """Return the command's name, its arguments and its required options."""
    words = [name]
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            word = parameter.name.upper()
            if parameter.nargs != 1:
                word += "..."
            words.append(word if parameter.required else f"[{word}]")
    for option in _get_options(command):
        if option.required:
            words += [option.opts[-1], option.metavar or ""]
    return " ".join(words).strip()


def _render_command(name: str, command: Command) -> str:
    summary, *examples = command.help.split("\n\n")
    blocks = [f"### `{_format_usage(name, command)}`", " ".join(summary.split())]
    blocks += [f"```sh\n{example.strip()}\n```" for example in examples]
    flags = [f"`{option.opts[0]}`" for option in _get_options(command)]
    if flags:
        blocks.append(f"Options: {', '.join(flags)}.")
    return "\n\n".join(blocks)


def _render_option_table(commands: dict[str, Command]) -> str:
    """Return a row for each option, with its most common help text and then the exceptions."""
    # By the option's flags, then by its help text.
    command_names: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, command in commands.items():
        for option in _get_options(command):
            flags = ", ".join(f"`{flag}`" for flag in [*option.opts, *option.secondary_opts])
            command_names[flags][option.help].append(name.removeprefix("recrush "))

    rows = ["| Option | Meaning |", "|---|---|"]
    for flags, names_by_help in sorted(command_names.items()):
        usages = sorted(names_by_help.items(), key=lambda usage: -len(usage[1]))
        (default_help, _), *exceptions = usages
        lines = [default_help]
        lines += [f"For `{'`, `'.join(names)}`: {help_text}" for help_text, names in exceptions]
        rows.append(f"| {flags} | {'<br>'.join(lines)} |")
    return "\n".join(rows)


if __name__ == "__main__":
    sys.stdout.write(render_page())
