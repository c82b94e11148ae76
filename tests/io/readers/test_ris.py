"""Reading and writing of RIS references."""

import csv
from pathlib import Path

import pytest
import rispy

from tests.support.corpus import generate_requests
from tests.support.records import read_records, read_rows

pytestmark = pytest.mark.usefixtures("working_directory")

FIRST = """TY  - JOUR
TI  - Lost cards
AU  - Doe, J.
AU  - Roe, R.
AB  - How to block
US - issued cards.
AB  - A second paragraph.
KW  - fraud
banking
ZZ  - a private tag
PY  - 2010
ER  -
"""
SECOND = "ID  - 7\nTY  - BOOK\nT1  - Weather\nN2  - Rain is wet.\nER  - \n"
TEXTS = ["Lost cards\nHow to block US - issued cards. A second paragraph.", "Weather\nRain is wet."]


@pytest.mark.parametrize("name", ["a.ris", "a.txt"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_text_of_a_reference_is_its_title_and_abstract(name, newline):
    content = f"Provider: a database\n\n1.\n{FIRST}\n\ufeff{SECOND}".replace("\n", newline)

    result = read_records(name, content.encode("utf-8-sig"))

    assert result.texts == TEXTS
    assert result.skipped_counts == {"outside a reference": 1}
    expected = {"authors": ["Doe, J.", "Roe, R."], "keywords": ["fraud", "banking"]}
    assert result.rows[0].items() >= (expected | {"ZZ": "a private tag"}).items()


def test_tags_with_no_break_spaces_or_en_dashes_are_read():
    content = FIRST.replace("TI  - ", "TI\xa0\xa0-\xa0").replace("AB  -", "AB  –")
    assert read_records("a.ris", content).texts == TEXTS[:1]


def test_reference_without_end_tag_is_bad_and_is_not_merged():
    result = read_records("a.ris", f"TY  - JOUR\nTI  - Open\n{FIRST}TY  - JOUR\nTI  - Trunc")
    assert result.texts == TEXTS[:1]
    assert [record.position for record in result.bad_records] == ["line 1", "line 15"]


def test_filter_copies_references(run_cli, model_directory):
    Path("a.ris").write_text(FIRST + SECOND)
    assert (
        run_cli("filter", model_directory, "a.ris", "--fraction", 1).out == f"{FIRST}\n{SECOND}\n"
    )


def test_scores_are_notes_that_are_read_back_as_columns(run_cli, model_directory, fitted_sieve):
    Path("a.ris").write_text(FIRST + SECOND)

    run_cli("score", model_directory, "a.ris", "-o", "scored.ris")

    entries = rispy.load(Path("scored.ris"))
    assert [entry["type_of_reference"] for entry in entries] == ["JOUR", "BOOK"]
    energies = [float(row["energy"]) for row in read_records("scored.ris").rows]
    assert energies == pytest.approx(fitted_sieve.energy(TEXTS), rel=1e-3)


def test_table_is_written_as_references_whose_text_starts_no_tag(run_cli, model_directory):
    with Path("a.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [["Title", "Abstract", "Authors", "site"], ["Cards", "One\nER  - \ntwo", "A; B", "x"]]
        )

    run_cli("filter", model_directory, "a.csv", "--field", "title", "--top", 1, "-o", "out.ris")

    [row] = read_rows("copy.ris", Path("out.ris").read_bytes())
    assert row == {
        "type_of_reference": "JOUR",
        "title": "Cards",
        "abstract": "One ER  -  two",
        "authors": ["A", "B"],
        "notes": ["site: x"],
    }


def test_find_fits_on_titles_and_abstracts(run_cli):
    def write_references(name, texts):
        entries = [{"title": "A study", "abstract": text, "year": "2010"} for text in texts]
        Path(name).write_text(rispy.dumps(entries))

    texts = generate_requests("bank", 40)
    write_references("included.ris", texts[:20])
    write_references(
        "all.ris", [*(f"rain on day {index} in Oslo" for index in range(60)), *texts[20:]]
    )

    result = run_cli("find", "-p", "included.ris", "all.ris", "--top", 5, "-o", "found.ris")

    assert "'title' + 'abstract'" in result.err
    assert sum(entry["abstract"] in texts for entry in rispy.load(Path("found.ris"))) == 5
