"""Tests of quotations, bibliographies and ignored templates."""

import pytest

from recrush import find_reuse
from tests.support.documents import generate_prose
from tests.support.reuse import COPIED_PASSAGE, ESSAY, ORIGINAL_PASSAGE, SOURCES


@pytest.mark.parametrize(
    ("opening", "closing"),
    [('"', '"'), ("“", "”"), ("„", "“"), ("«", "»"), ("»", "«"), ("\n\n> ", "\n\n")],
)
def test_quotation_is_flagged_and_not_counted(opening, closing):
    quotation = f"{opening}{COPIED_PASSAGE}{closing}"
    essay = f'{generate_prose(6)} A 5" nail. {quotation} {generate_prose(7)}'

    result = find_reuse([essay], SOURCES)

    assert result[0].quoted
    assert result.documents[0].reused == 0
    assert result.documents[0].quoted > 0


def test_quotation_within_a_sentence_matches_only_the_quoted_words():
    quotation = " ".join(COPIED_PASSAGE.split()[:22]).replace(".", ",")
    sentence = f'{generate_prose(14, 1)[:-1]}, "{quotation}", {generate_prose(15, 1)}'

    [match] = find_reuse([f"{generate_prose(6)} {sentence}"], SOURCES)

    assert match.kind == "verbatim"
    assert match.quoted
    assert match.suspect_text == quotation


def test_quotation_copied_from_the_source_is_counted():
    text = f"{COPIED_PASSAGE} He said “{generate_prose(12, 2)}” {ORIGINAL_PASSAGE}"

    assert find_reuse([text], [text]).documents[0].reused == 1


def test_bibliography_is_flagged_only_if_it_has_citations():
    citations = "\n".join(
        f"{generate_prose(seed, 1)} Oxford, {1990 + seed}." for seed in range(20, 25)
    )
    prose = f"{ORIGINAL_PASSAGE} {COPIED_PASSAGE}"
    essays = {
        "citations": f"{generate_prose(6)}\n\n## References\n{citations}",
        "prose": f"{generate_prose(6)}\nReferences\n{prose}",
    }

    result = find_reuse(essays, [citations, prose])

    assert [match.bibliography for match in result] == [True, False]
    assert [summary.document for summary in result.documents] == ["prose", "citations"]
    assert result.documents[0].reused > 0
    assert result.documents[1].reused == 0


def test_ignored_template_does_not_match_between_suspects():
    template = generate_prose("task", 4)
    shared_passage = generate_prose("shared", 4)
    essays = {
        "a": f"{template} {ESSAY} {shared_passage}",
        "b": f"{template} {shared_passage} {generate_prose(9)}",
        "c": f"{template} {generate_prose(10)}",
    }

    unfiltered = find_reuse(essays)
    result = find_reuse(essays, SOURCES, each_other=True, ignore=[template])

    assert {(match.suspect, match.source) for match in unfiltered} >= {("a", "c"), ("c", "b")}
    assert [(match.suspect, match.source, match.source_is_suspect) for match in result] == [
        ("a", "first", False),
        ("a", "second", False),
        ("a", "b", True),
        ("b", "a", True),
    ]
    assert result[-1].suspect_text == shared_passage


@pytest.mark.parametrize("sources", [None, SOURCES], ids=["without_sources", "with_sources"])
def test_suspect_equal_to_the_template_has_no_words(sources):
    result = find_reuse([COPIED_PASSAGE, COPIED_PASSAGE], sources, ignore=[COPIED_PASSAGE])

    assert len(result) == 0
    assert [summary.words for summary in result.documents] == [0, 0]
