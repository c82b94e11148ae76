"""The jobs on tables and vectors, which must not import PyTorch."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from tests.support.tables import generate_embeddings, generate_orders

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "format_1"
RUN_COMMANDS = """
import sys

import recrush
from recrush.cli import run_command

fixture, *commands = sys.argv[1:]
recrush.load(fixture)
for command in commands:
    assert run_command(command.split()) == 0, command
    assert "torch" not in sys.modules, command
"""


def test_commands_on_rows_do_not_import_torch(working_directory):
    orders, is_positive = generate_orders(300)
    orders.to_csv("orders.csv", index=False)
    orders[is_positive][:30].to_csv("positives.csv", index=False)
    orders.assign(size=np.where(is_positive, "large", "small")).to_csv("labeled.csv", index=False)
    np.save("positives.npy", generate_embeddings(0, 30))
    np.save("corpus.npy", np.vstack([generate_embeddings(0, 30, 1), generate_embeddings(1, 100)]))
    commands = [
        "fit -p positives.csv -u orders.csv -o sieve",
        "score sieve orders.csv -o scored.csv",
        "explain sieve orders.csv --row 3 -p positives.csv",
        "report sieve orders.csv -p positives.csv -o report.html",
        "anomalies orders.csv -o ranked.csv",
        "fit labeled.csv --label size -o router",
        "score router orders.csv -o routed.csv",
        "find corpus.npy -p positives.npy -o found.parquet",
    ]

    fixture = FIXTURE_DIRECTORY / "sieve_embeddings"
    subprocess.run([sys.executable, "-c", RUN_COMMANDS, fixture, *commands], check=True)

    for name in ("scored.csv", "report.html", "ranked.csv", "routed.csv", "found.parquet"):
        assert Path(name).stat().st_size > 1000
