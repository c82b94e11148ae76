"""Behavior that needs a real process: start-up, pipes, signals and a full disk."""

import os
import re
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.corpus import generate_corpus, generate_requests

TEXTS, _ = generate_corpus(500, 500)
LARGE_INPUT = ("\n".join(" ".join([text] * 20) for text in TEXTS) + "\n").encode() * 15


def start_recrush(*arguments, **popen_options):
    command = [sys.executable, "-m", "recrush", *map(str, arguments)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, **pipes, **popen_options)


@pytest.mark.parametrize(
    "arguments", [["-m", "recrush", "find", "--help"], ["-c", "import recrush"]]
)
def test_start_up_imports_no_heavy_library(arguments):
    process = subprocess.run(
        [sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True
    )

    assert process.returncode == 0
    assert "recrush" in process.stderr
    assert not re.search(r"\| +(torch|numpy|sklearn|scipy|pyarrow)$", process.stderr, re.MULTILINE)


def test_filtering_jsonl_imports_no_needless_library(working_directory, model_directory):
    Path("corpus.jsonl").write_text('{"text": "what is the interest on my loan"}\n')
    arguments = ["filter", model_directory, "corpus.jsonl", "-o", "kept.jsonl"]
    arguments += ["--fraction", "0.5", "--workers", "2"]
    command = [sys.executable, "-X", "importtime", "-m", "recrush", *arguments]
    libraries = "torch|pyarrow|pydantic|rich|scipy.linalg|scipy.sparse|huggingface_hub|PIL|chardet"
    libraries += "|coverage.control|yaml.loader"

    for _ in range(2):  # The first run may compile the kernels.
        process = subprocess.run(command, capture_output=True, text=True, check=True)
        if not (imported := re.findall(rf"\| +({libraries})$", process.stderr, re.MULTILINE)):
            break

    assert imported == []


def test_converting_a_table_does_not_import_pandas(working_directory):
    Path("scored.csv").write_text("id,energy\n1,0.5\n2,0.7\n")
    arguments = ["cut", "scored.csv", "--top", "1", "-o", "best.parquet"]
    command = [sys.executable, "-X", "importtime", "-m", "recrush", *arguments]

    process = subprocess.run(command, capture_output=True, text=True, check=True)

    assert "pyarrow.lib" in process.stderr
    assert "pandas.core" not in process.stderr


def test_find_reads_stdin_and_writes_only_data_to_stdout(working_directory):
    Path("positives.txt").write_text("\n".join(generate_requests("bank", 30)))
    process = start_recrush("find", "-", "-p", "positives.txt", "--top", 4)

    stdout, stderr = process.communicate("\n".join(TEXTS).encode())

    assert process.returncode == 0
    assert stdout.count(b'"source_file":"stdin"') == len(stdout.splitlines()) == 4
    assert b"Kept 4 of 1,000" in stderr


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_leaves_no_file(working_directory, model_directory, signal_number):
    process = start_recrush(
        "filter", model_directory, "-", "-o", "kept.txt", "--workers", 2, start_new_session=True
    )
    process.stdin.write(LARGE_INPUT)  # Returns once most of it is read.
    while not list(working_directory.iterdir()):
        time.sleep(0.01)

    os.killpg(process.pid, signal_number)

    assert process.wait(30) == 128 + signal_number
    _, stderr = process.communicate()
    assert stderr == b"recrush: interrupted; no partial file was left.\n"
    assert not list(working_directory.iterdir())


def test_broken_pipe_exits_with_141(working_directory, model_directory):
    Path("corpus.txt").write_bytes(LARGE_INPUT)
    process = start_recrush("filter", model_directory, "corpus.txt")
    assert process.stdout.readline()

    process.stdout.close()

    assert process.wait(30) == 141
    assert process.stderr.read() == b"recrush: broken pipe: the reader closed the output early.\n"


@pytest.mark.parametrize("name", ["kept.txt.gz", "kept.parquet", "kept.xlsx"])
def test_full_disk_writes_one_error_line_and_no_file(working_directory, model_directory, name):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    process = start_recrush("filter", model_directory, "-", "-o", name, preexec_fn=limit_file_size)
    _, stderr = process.communicate("\n".join(TEXTS).encode())

    assert process.returncode == 1
    assert stderr.startswith(b"recrush: the disk is full")
    assert stderr.count(b"\n") == 1
    assert not list(working_directory.iterdir())


def test_entry_point_imports_nothing_slow_before_its_signal_handlers():
    script = (
        "import sys; before = {*sys.modules}; import recrush.cli; print(*{*sys.modules} - before)"
    )

    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    assert "recrush.utils.interrupts" in process.stdout.split()
    assert {"typer", "typing", "enum", "re", "logging", "recrush.errors"}.isdisjoint(
        process.stdout.split()
    )


def test_main_returns_control_to_a_program_that_calls_it():
    script = (
        "import contextlib, runpy\n"
        "with contextlib.suppress(SystemExit): runpy.run_module('recrush', run_name='__main__')\n"
        "print('returned')"
    )

    process = subprocess.run([sys.executable, "-c", script, "--version"], capture_output=True)

    assert re.fullmatch(rb"recrush \S+\nreturned\n", process.stdout)
