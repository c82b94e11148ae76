"""The root command, which contains all command groups."""

from functools import cache
from importlib import import_module
from typing import Annotated

import typer

import recrush
from recrush.cli.conversion import LazyConversionGroup
from recrush.cli.terminal import write_line

REUSE_INDEX_NAME = "reuse index"  # A single name: `reuse` takes paths, so it cannot be a group.
# The modules of `recrush.cli` whose commands are at the top level, in the order of `--help`.
COMMANDS_BY_MODULE = {
    "sieve": ("find", "anomalies", "fit"),
    "scoring": ("score", "filter", "cut"),
    "saved_models": ("info", "export"),
    "diagnostics": ("explain", "report", "eval"),
    "labeling": ("review",),
    "reuse": ("reuse", REUSE_INDEX_NAME),
}


def create_app(command_name: str | None = None) -> typer.Typer:
    """Return the root command with all commands, or at least with `command_name`.

    Declaring all the commands takes as long as filtering a small file.
    """
    root = typer.Typer(
        cls=LazyConversionGroup,
        help="Find the records of a corpus that resemble your positive examples.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    root.callback()(_declare_root_options)
    for module_name, command_names in COMMANDS_BY_MODULE.items():
        if command_name in command_names:
            root.add_typer(_import_commands(module_name))
            return root
    for module_name in COMMANDS_BY_MODULE:
        root.add_typer(_import_commands(module_name))
    root.add_typer(_import_commands("ranker"), name="rank")
    root.add_typer(_import_autoencoder_commands(), name="ae")
    root.add_typer(_import_commands("paraphrase"), name="paraphrase")
    return root


def _import_commands(module_name: str) -> typer.Typer:
    return import_module(f"recrush.cli.{module_name}").app


@cache
def _import_autoencoder_commands() -> typer.Typer:
    group = _import_commands("autoencoder")
    group.add_typer(_import_commands("autoencoder_search"))
    return group


def _print_version(is_requested: bool) -> None:
    if is_requested:
        write_line(f"recrush {recrush.__version__}")
        raise typer.Exit


def _declare_root_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Declare the options that precede any command."""


def join_command_name(arguments: list[str]) -> list[str]:
    """Join `reuse index` into one argument, since `reuse` takes paths and cannot be a group."""
    if arguments[:2] == REUSE_INDEX_NAME.split():
        return [REUSE_INDEX_NAME, *arguments[2:]]
    return arguments
