"""The base install, simulated by a process in which no extra's packages can be imported."""

import json
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from PIL import Image

from recrush.utils.requirements import EXTRAS
from tests.support.corpus import generate_corpus, generate_requests
from tests.support.reuse import COPIED_PASSAGE

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests/fixtures/format_1"
# One process runs all cases, and reports the outcome of each.
SCRIPT = """
import contextlib, io, json, shlex, sys
from importlib.machinery import PathFinder
blocked_modules, cases = json.load(sys.stdin)
class BaseFinder(PathFinder):
    @classmethod
    def find_spec(cls, name, *arguments):
        return None if name in blocked_modules else super().find_spec(name, *arguments)
sys.meta_path[sys.meta_path.index(PathFinder)] = BaseFinder
import recrush, typer
from recrush.cli import run_command
from recrush.cli.root import create_app
texts = open("corpus.txt").read().splitlines()
outcomes = {}
for case in cases:
    errors = io.StringIO()
    output = io.TextIOWrapper(io.BytesIO())
    with contextlib.redirect_stderr(errors), contextlib.redirect_stdout(output):
        try:
            if case.startswith("recrush "):
                has_failed = run_command(shlex.split(case)[1:])
                outcome = errors.getvalue().rpartition("recrush: ")[2] if has_failed else None
            else:
                outcome = exec(case)
        except Exception as error:
            outcome = str(error) if isinstance(error, recrush.RecrushError) else f"\\n{error!r}"
    outcomes[case] = outcome
print(json.dumps(outcomes))
"""
HELP_OF_EVERY_COMMAND = """
for name, command in typer.main.get_command(create_app()).commands.items():
    for subcommand in getattr(command, "commands", [""]):
        assert run_command([*name.split(), *subcommand.split(), "--help"]) == 0
"""
WORKING_CASES = [
    HELP_OF_EVERY_COMMAND,
    "from recrush import *; import pydoc; pydoc.render_doc(recrush)",
    "recrush find corpus.txt -p positives.txt -o found.txt --save model --report report.html",
    "recrush filter model corpus.txt -o kept.jsonl --device cpu",
    "recrush explain model --text 'my loan'",
    "recrush info model",
    "recrush anomalies table.csv -o ranked.csv",
    "recrush find table.csv --marked label -o found.csv",
    "recrush fit requests.csv --label intent -o router",
    "recrush score router requests.csv -o scored.parquet",
    "recrush reuse index source.txt -o index",
    "recrush reuse suspect.txt index -o matches.jsonl --report reuse.html",
    "recrush.Sieve().fit(unlabeled=[[(i * j) % 7 for j in range(40)] for i in range(50)])",
    "import recrush.demo",
]
EXTRAS_BY_FAILING_CASE = {
    "recrush.Autoencoder": "torch",
    "from recrush import Ranker": "torch",
    "recrush.Paraphrase": "torch",
    "recrush.Sieve(network='dense').fit(texts)": "torch",
    "recrush.Sieve(encoder='wordllama').fit(texts)": "torch",
    "recrush.Sieve(encoder='owner/name').fit(texts)": "encoders",
    "recrush.find_reuse(texts, encoder='owner/name', min_words=5)": "encoders",
    f"recrush.load('{FIXTURES}/autoencoder_deep_vectors')": "torch",
    f"recrush.load('{FIXTURES}/reuse_index')": "torch",
    f"recrush score {FIXTURES}/sieve_text corpus.txt": "torch",
    "recrush anomalies images": "images",
    "recrush anomalies images --encoder fast": "images",
    f"recrush info {FIXTURES}/sieve_images_encoder": "images",
    "recrush ae fit corpus.txt --kind vae -o autoencoder": "torch",
    f"recrush ae encode {FIXTURES}/autoencoder_vae_text corpus.txt": "torch",
    "recrush rank fit corpus.txt -o ranker": "torch",
    "recrush paraphrase fit table.csv --label label -o paraphrase": "torch",
    "recrush export model -o model.onnx": "onnx",
    "recrush filter model corpus.txt --ray local": "ray",
    "import recrush.integrations.sklearn": "sklearn",
    "import recrush.integrations.pyod": "pyod",
    "import recrush.integrations.datatrove": "datatrove",
}


def write_inputs(directory):
    requests = [
        f"{text},{name}" for name in ("bank", "food") for text in generate_requests(name, 20)
    ]
    rows = [f"{i % 7 + 30 * (i < 60)},{i * 37 % 11},{'yes' * (i < 20)}" for i in range(200)]
    lines_by_name = {
        "corpus.txt": generate_corpus(40, 160)[0],
        "positives.txt": generate_requests("bank", 30),
        "requests.csv": ["text,intent", *requests],
        "table.csv": ["size,weight,label", *rows],
        "source.txt": [COPIED_PASSAGE],
        "suspect.txt": [COPIED_PASSAGE],
    }
    for name, lines in lines_by_name.items():
        (directory / name).write_text("\n".join(lines))
    (directory / "images").mkdir()
    for index in range(5):
        Image.new("L", (8, 8), index).save(directory / f"images/{index}.png")


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """By case, None for a success and otherwise the error message."""
    directory = tmp_path_factory.mktemp("base")
    write_inputs(directory)
    blocked_modules = [name for modules in EXTRAS.values() for name in modules]
    request = [[*blocked_modules, "pandas", "awkward"], [*WORKING_CASES, *EXTRAS_BY_FAILING_CASE]]
    process = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        input=json.dumps(request),
        capture_output=True,
        text=True,
        cwd=directory,
    )
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def shorten_case(case):
    return case.replace(str(FIXTURES), "").strip()[:50]


@pytest.mark.parametrize("case", WORKING_CASES, ids=shorten_case)
def test_base_feature_needs_no_extra(outcomes, case):
    assert outcomes[case] is None


@pytest.mark.parametrize("case", EXTRAS_BY_FAILING_CASE, ids=shorten_case)
def test_missing_extra_gives_one_line_with_its_install_command(outcomes, case):
    extra = EXTRAS_BY_FAILING_CASE[case]

    [line] = outcomes[case].splitlines()

    assert f"requires the extra [{extra}]" in line
    assert shlex.split(line.partition("run: pip install")[2]) == list(EXTRAS[extra].values())


def test_every_extra_has_a_failing_case():
    assert set(EXTRAS_BY_FAILING_CASE.values()) == EXTRAS.keys()


@pytest.mark.parametrize("extra", EXTRAS)
def test_install_command_equals_the_extra_in_pyproject(extra):
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    expected = []
    for requirement in extras[extra]:
        nested = re.fullmatch(r"recrush\[(\w+)\]", requirement)
        expected += extras[nested[1]] if nested else [requirement]

    assert list(EXTRAS[extra].values()) == expected
