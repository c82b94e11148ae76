"""The manual's examples run, its links resolve, and its generated pages are current."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import typer

from docs import reference
from recrush.cli.root import create_app
from recrush.ranker import training as ranker_training
from tests.support.autoencoders import generate_paraphrase_pairs, generate_translations
from tests.support.corpus import generate_corpus, generate_requests
from tests.support.dialogues import format_jsonl, generate_bookings
from tests.support.documents import generate_prose
from tests.support.tables import generate_orders

pytestmark = pytest.mark.usefixtures("working_directory")

ROOT = Path(__file__).parents[1]
DOCS_DIRECTORY = ROOT / "docs"
PAGES = [*ROOT.glob("*.md"), *DOCS_DIRECTORY.glob("*.md")]


def run_first_example(page_name):
    """Run the first Python block of a page, and return its variables."""
    text = (DOCS_DIRECTORY / page_name).read_text()
    variables = {}
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], variables)
    return variables


def test_sieve_example_gives_positive_lower_energy():
    corpus, _ = generate_corpus(50, 300)
    Path("examples.txt").write_text("\n".join(generate_requests("bank", 40)))
    Path("corpus.jsonl").write_text("".join(f'{{"text": "{text}"}}\n' for text in corpus))

    variables = run_first_example("sieve.md")

    positive_energy, negative_energy = variables["sieve"].energy(variables["texts"])
    assert positive_energy < negative_energy


def test_table_example_ranks_planted_anomaly_first():
    table, _ = generate_orders(300)
    table.loc[99, "weight"] = 500
    table.to_csv("orders.csv", index=False)

    assert run_first_example("tables.md")["anomalies"].index[0] == 99


def test_router_example_predicts_topic():
    rows = [
        f"{text},{topic}\n" for topic in ("bank", "food") for text in generate_requests(topic, 50)
    ]
    Path("requests.csv").write_text("".join(["text,intent\n", *rows]))

    variables = run_first_example("router.md")

    assert variables["router"].predict(variables["texts"], recall=1)[0] == "bank"


def test_integrations_example_classifies_and_finds_outliers():
    variables = run_first_example("integrations.md")

    assert (variables["classes"] == (variables["X"][:, 0] > 0)).mean() > 0.9
    assert variables["scores"][~variables["inliers"]].min() > np.median(variables["scores"])


def test_ranker_example_chooses_correct_reply(monkeypatch):
    hyperparameters = ranker_training.ReplyHyperparameters(min_step_count=60)
    monkeypatch.setattr(ranker_training, "HYPERPARAMETERS", hyperparameters)
    Path("chats.jsonl").write_text(format_jsonl(generate_bookings(60)))

    variables = run_first_example("ranker.md")

    assert variables["best"] == "which city are you in?"
    assert variables["energies"][0] < variables["energies"][1]


def test_network_example_rejects_shifted_rows():
    variables = run_first_example("networks.md")

    rows = variables["rows"][:50]
    assert variables["sieve"].predict(rows).mean() > 0.8
    assert not variables["sieve"].predict(rows + 9).any()


def test_autoencoder_example_encodes_samples_and_writes_map(monkeypatch):
    monkeypatch.setattr("recrush.autoencoder.training.MIN_STEPS", 1)
    Path("sentences.txt").write_text("\n".join(generate_requests("bank", 40)))

    variables = run_first_example("autoencoders.md")

    assert variables["codes"].shape == (2, 16)
    assert len(variables["samples"]) == 5
    assert Path("map.html").exists()


def test_bilingual_example_encodes_scores_and_exports(monkeypatch):
    monkeypatch.setattr("recrush.autoencoder.training.MIN_STEPS", 1)
    for language, texts in zip(("en", "de"), generate_translations(40).values(), strict=True):
        Path(f"corpus.{language}").write_text("\n".join(texts))

    variables = run_first_example("translations.md")

    assert variables["codes"].shape == (1, 256)
    assert len(variables["keep"]) == 2
    assert Path("de.vec").exists()


def test_paraphrase_example_prefers_paraphrase(monkeypatch):
    monkeypatch.setattr("recrush.paraphrase.estimator.DEFAULT_STEPS", 2)
    generate_paraphrase_pairs(60).to_csv("pairs.csv", index=False)

    paraphrase, unrelated = run_first_example("paraphrases.md")["probabilities"]

    assert paraphrase > unrelated


def test_reuse_example_finds_copied_essay():
    for name, seed in {"essays/a": 1, "essays/b": 2, "sources/c": 2}.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(generate_prose(seed))

    most_reused = run_first_example("reuse.md")["most_reused"]

    assert (most_reused.document, most_reused.reused) == ("b", 1)
    assert Path("sources.index").exists()


def test_datasets_example_gives_positive_lower_energy(fitted_sieve):
    fitted_sieve.save("model")

    energies = run_first_example("scale.md")["scored"]["energy"]

    assert energies[0] < energies[1]


def test_command_reference_is_up_to_date():
    actual = (DOCS_DIRECTORY / "reference.md").read_text()

    assert actual == reference.render_page(), "Run: make reference"


def test_every_command_in_manual_parses():
    commands = dict(reference.iter_commands(typer.main.get_command(create_app()), "recrush"))
    text = "".join(page.read_text() for page in PAGES)
    shell_code = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
    lines = re.findall(r"(?:^|[&|] )(recrush [^&|#\n]*)", shell_code, re.MULTILINE)

    assert len(lines) > 60
    for line in lines:
        name = max((name for name in commands if line.startswith(name)), key=len)
        commands[name].make_context(name, shlex.split(line.removeprefix(name)))


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_every_link_in_manual_resolves():
    broken_links = []
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in list_anchors(target)):
                broken_links.append((page.name, name, anchor))

    assert broken_links == []
