"""Tests of language identification."""

import pytest

from recrush.reuse import languages
from recrush.reuse.languages import detect_languages

ENGLISH = "The council voted on the new bridge, and the work that it needs will begin in May. "
GERMAN = "Der Stadtrat hat über die neue Brücke abgestimmt, und die Arbeiten beginnen im Mai. "
HEBREW = "מועצת העיר הצביעה על הגשר החדש, והעבודות יתחילו בחודש מאי הקרוב. "
INGREDIENTS = "Cordia Salicifolia, Epigallocatechin Gallate (EGCG), Guarana Extract, L-Carnitine. "


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (GERMAN, ["de"]),
        (GERMAN * 100, ["de"]),
        (GERMAN * 60 + ENGLISH * 40, ["de", "en"]),
        (ENGLISH * 65 + GERMAN * 35, ["en", "de"]),
        (GERMAN * 90 + ENGLISH * 10, ["de"]),
        (HEBREW * 30 + GERMAN * 15, ["iw", "de"]),
        (INGREDIENTS * 10, ["en"]),
        ("市议会就新桥进行了表决，工程将于五月开始。", ["zh"]),
        ("hello", []),
        ("12 34 56 " * 100, []),
        ("", []),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, list) else str(len(value)),
)
def test_detect_languages_lists_those_of_a_quarter_of_the_text(text, expected):
    assert detect_languages(text) == expected


def test_english_prose_does_not_load_the_classifier(monkeypatch):
    monkeypatch.setattr(languages, "_load_identifier", None)

    assert detect_languages(ENGLISH * 100) == ["en"]
