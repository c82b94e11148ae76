import logging
from importlib import import_module

import pytest
import torch
import typer

from recrush.cli import options
from recrush.cli.option_groups import SelectionOptions, WorkerOptions
from recrush.cli.registry import register_command
from recrush.cli.root import COMMANDS_BY_MODULE


def test_command_receives_its_arguments_and_option_groups():
    app = typer.Typer()
    calls = []

    @register_command(app, "example")
    def record_call(inputs: options.Inputs, *, selection: SelectionOptions):
        calls.append((inputs, selection))

    app(["a.txt", "--top", "3"], standalone_mode=False)

    assert calls == [(["a.txt"], SelectionOptions(top=3))]


def test_help_lists_common_options_first(run_cli):
    help_text = run_cli("find", "--help").out

    assert help_text.index("--output") < help_text.index("--recall") < help_text.index("--encoder")


def test_every_top_level_command_is_listed_under_its_module():
    for module_name, command_names in COMMANDS_BY_MODULE.items():
        commands = import_module(f"recrush.cli.{module_name}").app.registered_commands

        assert tuple(command.name for command in commands) == command_names


def test_workers_limits_threads_only_while_the_command_runs():
    app = typer.Typer()
    initial_count = torch.get_num_threads()
    thread_counts = []

    @register_command(app, "example")
    def record_thread_count(*, runtime: WorkerOptions):
        thread_counts.append(torch.get_num_threads())

    app(["--workers", str(initial_count + 1)], standalone_mode=False)

    assert thread_counts == [initial_count + 1]
    assert torch.get_num_threads() == initial_count


@pytest.mark.parametrize(("arguments", "expected_info"), [([], "Summary.\n"), (["--quiet"], "")])
def test_quiet_hides_info_messages_but_not_warnings(capsys, arguments, expected_info):
    app = typer.Typer()
    logger = logging.getLogger("recrush.example")

    @register_command(app, "example")
    def log_messages(*, runtime: WorkerOptions):
        logger.info("Summary.")
        logger.warning("name\x1b.")

    app(arguments, standalone_mode=False)

    assert capsys.readouterr().err == f"{expected_info}recrush: warning: name\\x1b.\n"
    assert not logger.isEnabledFor(logging.INFO)
