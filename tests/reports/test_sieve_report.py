"""The report, in a real browser."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import recrush
from recrush.base import get_fitted_state
from recrush.calibration.thresholds import EMPTY_ENERGY
from recrush.diagnostics.report_data import ReportData
from recrush.nn import pixel_training
from recrush.reports.sieve_report import render_sieve_report
from tests.support.corpus import generate_corpus, generate_requests
from tests.support.images import write_images
from tests.support.parcels import generate_parcels
from tests.support.tables import generate_images

MARKUP = """</script><img src="data:," onerror="document.title='run'"> {{7*7}} 'my' <!-- &amp;"""


@dataclass(frozen=True)
class Inputs:
    corpus: str
    positives: str
    options: tuple[str, ...] = ()

    @property
    def find_command(self):
        return ["find", self.corpus, "-p", self.positives, *self.options]


def read_jsonl(file_name):
    return [json.loads(line) for line in Path(file_name).read_text().splitlines()]


def write_text_inputs():
    positives = [*generate_requests("bank", 60), "garlic soup with onion bread"]
    Path("positives.txt").write_text("\n".join(positives))
    texts, _ = generate_corpus(50, 200)
    texts = [*texts[-42:], f"{MARKUP} garlic soup", "", "half an emoji \ud83d"]
    Path("corpus.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return Inputs("corpus.jsonl", "positives.txt")


def write_table_inputs():
    rows = generate_parcels(300).rename(columns={"floor": "<i>floor"})
    rows.loc[0, ["way", "weight"]] = MARKUP, 900
    rows.to_csv("corpus.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    rows.query("way == 'truck'")[:40].to_csv("positives.csv", index=False)
    return Inputs("corpus.csv", "positives.csv")


def write_image_inputs():
    write_images("positives", generate_images("disc", 20))
    write_images("corpus <b>", generate_images("disc", 10, 1) + generate_images("box", 20))
    return Inputs("corpus <b>", "positives", ("--encoder", "scratch"))


@pytest.fixture
def open_report(browser, run_cli):
    """Return a function that runs `find` and opens its report, which must be offline and inert."""
    page = browser.new_page()
    requested_urls = []
    errors = []
    page.on("request", lambda request: requested_urls.append(request.url))
    page.on("pageerror", errors.append)
    page.on("console", lambda message: errors.append(message.text))

    def open_page(inputs):
        run_cli(*inputs.find_command, "--report", "report.html", "--save", "model")
        page.goto(Path("report.html").resolve().as_uri())
        return page

    yield open_page
    assert [url for url in requested_urls if not url.startswith(("file:", "data:", "blob:"))] == []
    assert errors == []
    assert page.title().startswith("recrush")
    page.close()


def assert_slider_matches_filter(page, run_cli, inputs):
    """Compare four slider steps with `recrush filter`, ending at the last step."""
    sieve = recrush.load("model")
    slider = page.locator("#slider")
    last_step = int(slider.get_attribute("max"))
    for step in (int(slider.input_value()), 0, last_step // 3, last_step):
        slider.fill(str(step))
        option, threshold = page.inner_text("#flag").split()
        run_cli("filter", "model", inputs.corpus, option, threshold, "-o", "kept.jsonl")

        kept_count = len(Path("kept.jsonl").read_bytes().splitlines())
        assert page.inner_text("#kept").split()[0] == str(kept_count)
        recall_percent = float(page.inner_text("#recall").removesuffix("%"))
        cut = sieve.cut(threshold=float(threshold))
        assert abs(recall_percent - 100 * cut.recall) <= 0.5
        assert page.inner_text("#recall-interval").startswith("95% interval")
        assert bool(page.inner_text("#precision-interval")) == (cut.precision is not None)


def assert_markup_is_escaped_and_parts_are_highlighted(page):
    assert MARKUP[:40] in page.inner_text("body")
    assert page.locator("img").count() == 0
    assert page.locator("li mark").count() > 5


def assert_annotations_correct_the_sieve(page, run_cli, inputs):
    page.locator("[data-section=highest] button[value=yes]").first.click()
    page.locator("[data-section=positive-outliers] button[value=no]").first.click()
    page.locator("[data-section=lowest] button[value=no]").first.dblclick()  # sets and clears
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as("marks.jsonl")

    run_cli("score", "model", inputs.corpus, "-o", "scored.jsonl")
    nonempty = [record for record in read_jsonl("scored.jsonl") if record["energy"] < EMPTY_ENERGY]
    annotated = max(nonempty, key=lambda record: record["energy"])
    result = run_cli(*inputs.find_command, "--marks", "marks.jsonl", "-o", "refitted.jsonl")

    assert "2 annotations" in result.err
    column = next(iter(annotated))
    records = read_jsonl("refitted.jsonl")
    assert any(record[column] == annotated[column] and record["example"] for record in records)


def test_text_report_agrees_with_the_commands(open_report, run_cli):
    inputs = write_text_inputs()

    page = open_report(inputs)

    assert_slider_matches_filter(page, run_cli, inputs)
    kept_size = Path("kept.jsonl").stat().st_size
    assert page.inner_text("#bytes").startswith(f"{kept_size / 1000:.3g} kB")
    assert_markup_is_escaped_and_parts_are_highlighted(page)
    first_outlier = page.locator("[data-section=positive-outliers] li").first
    assert "garlic soup with" in first_outlier.inner_text()
    assert_annotations_correct_the_sieve(page, run_cli, inputs)


def test_table_report_agrees_with_the_commands(open_report, run_cli):
    inputs = write_table_inputs()

    page = open_report(inputs)

    assert_slider_matches_filter(page, run_cli, inputs)
    assert_markup_is_escaped_and_parts_are_highlighted(page)
    assert_annotations_correct_the_sieve(page, run_cli, inputs)


def test_image_report_agrees_with_the_commands(open_report, run_cli, monkeypatch):
    hyperparameters = pixel_training.PixelHyperparameters(step_count=20)
    monkeypatch.setattr(pixel_training, "HYPERPARAMETERS", hyperparameters)
    inputs = write_image_inputs()

    page = open_report(inputs)

    assert_slider_matches_filter(page, run_cli, inputs)
    widths = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)")
    assert len(widths) == page.locator("li").count() > 20
    assert all(widths)
    assert "corpus <b>" in page.inner_text("h1")
    assert_annotations_correct_the_sieve(page, run_cli, inputs)


def test_report_command_needs_no_positives_and_protects_its_input(run_cli, model_directory):
    texts, _ = generate_corpus(10, 30)
    Path("corpus.txt").write_text("\n".join(texts))
    Path("empty.txt").touch()
    command = ["report", model_directory]

    run_cli(*command, "corpus.txt", "--top", 5, "-o", "report.html")

    assert "5 of 40" in Path("report.html").read_text()
    run_cli(*command, "corpus.txt", "-o", "corpus.txt", expected_error="would replace")
    run_cli(*command, "empty.txt", "-o", "report.html")


def test_report_size_is_bounded_for_millions_of_records(fitted_sieve):
    energies = np.random.default_rng(0).lognormal(size=2_000_000).round(6)
    data = ReportData([energies], [np.full(len(energies), 900)])

    html = render_sieve_report(
        get_fitted_state(fitted_sieve), data, fitted_sieve.cut(), None, ["corpus"]
    )

    assert len(html) < 100_000
