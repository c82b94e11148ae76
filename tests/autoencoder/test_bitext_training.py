"""The input formats for pairs of translations."""

import gzip
from pathlib import Path

import pandas as pd
import pytest

from recrush import RecrushError
from recrush.autoencoder.bitext_training import load_pairs
from recrush.data.input_options import InputOptions
from recrush.data.pairs import create_pair_dataset
from tests.support.bitext import write_lines

ENGLISH = ["a cat, and a dog", "good day", "Fish & chips"]
GERMAN = ["Katze und Hund", "guten Tag", "Fisch"]
TABLE = pd.DataFrame({"id": ["a1", "b2", "c3"], "en": ENGLISH, "de": GERMAN, "set": "train"})
TMX_TEMPLATE = """<?xml version="1.0" encoding="{}"?>
<!DOCTYPE tmx SYSTEM "tmx14.dtd">
<tmx version="1.4"><header srclang="en-US"/><body>
<tu><prop type="x">no text</prop>
<tuv xml:lang="EN-US">
<seg>a <bpt i="1">&lt;b></bpt>cat<ept i="1">&lt;/b></ept>, and a dog</seg></tuv>
<tuv xml:lang="de-DE"><seg>Katze <hi>und</hi> Hund</seg></tuv></tu>
<tu><tuv lang="de"><seg>guten Tag</seg></tuv><tuv lang="en-GB"><seg>good day</seg></tuv></tu>
<tu><tuv xml:lang="en"><seg>Fish &amp; chips</seg></tuv>
<tuv xml:lang="de"><seg>Fisch</seg></tuv></tu>
</body></tmx>"""


def load_columns(items, languages=()):
    """Return the loaded texts, by language."""
    pairs = load_pairs(create_pair_dataset(items, languages), InputOptions(), languages, 0).items
    return dict(zip(pairs.names, pairs.columns, strict=True))


def write_aligned_files():
    return (
        write_lines("news.de-en.en", [*ENGLISH, "", ""]),
        write_lines("news.de-en.de", GERMAN, "utf-16"),
    )


def test_load_pairs_infers_languages_from_every_format(working_directory):
    TABLE.to_csv("pairs.csv", sep=";", index=False)
    Path("memory.tmx.gz").write_bytes(gzip.compress(TMX_TEMPLATE.format("UTF-8").encode()))
    inputs = [
        TABLE,
        Path("pairs.csv"),
        Path("memory.tmx.gz"),
        write_lines("memory.xml", [TMX_TEMPLATE.format("UTF-16")], "utf-16"),
        write_aligned_files(),
        {"en": write_lines("first.txt", ENGLISH), "de": write_lines("second.txt", GERMAN)},
        [{"translation": {"en": en, "de": de}} for en, de in zip(ENGLISH, GERMAN, strict=True)],
    ]

    for items in inputs:
        assert load_columns(items) == {"en": ENGLISH, "de": GERMAN}


def test_load_pairs_orders_columns_by_given_languages(working_directory):
    pairs = list(zip(ENGLISH, GERMAN, strict=True))
    inputs = [
        pairs,
        write_lines("pairs.txt", [f"{english}\t{german}\tCC-BY" for english, german in pairs]),
        TABLE[["de", "en"]],
        write_aligned_files()[::-1],
    ]

    for items in inputs:
        assert load_columns(items, ("en", "de")) == {"en": ENGLISH, "de": GERMAN}


def test_load_pairs_does_not_read_first_pair_as_header(working_directory):
    lines = ["Go.\tGeh.", '"Stop," he said.\t"Halt", sagte er.', 'A 5" nail.\tEin Nagel.']

    columns = load_columns(write_lines("headerless.tsv", lines))

    assert columns["column1"] == ["Go.", '"Stop," he said.', 'A 5" nail.']


def test_load_pairs_stays_aligned_across_blank_lines(working_directory):
    english_path = write_lines("a.en", ["", "one", "", "two"])
    german_path = write_lines("a.de", ["", "eins", "oder", "zwei"])

    columns = load_columns((english_path, german_path))

    assert columns == {"en": ["one", "", "two"], "de": ["eins", "oder", "zwei"]}


def test_load_pairs_rejects_ambiguous_or_malformed_input(working_directory):
    entities = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(12))
    entity_expansion = f'<!DOCTYPE tmx [<!ENTITY e0 "a">{entities}]><tmx>&e12;</tmx>'
    cases = [
        ((write_lines("a.en", ENGLISH), write_lines("a.de", GERMAN[:2])), "have 3 and 2 lines"),
        ({"en": ENGLISH, "de": GERMAN, "fr": ENGLISH}, "which two fields"),
        (ENGLISH, "single texts"),
        ([ENGLISH, GERMAN], "Each pair is two texts"),
        (write_lines("truncated.tmx", [TMX_TEMPLATE.format("UTF-8")[:-20]]), "not a readable TMX"),
        (write_lines("entities.tmx", [entity_expansion]), "TMX"),
    ]

    for items, message in cases:
        with pytest.raises(RecrushError, match=message):
            load_columns(items)
