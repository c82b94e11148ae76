"""Tests of `find_reuse`."""

from pathlib import Path

import pytest

from recrush import RecrushError, ReuseIndex, find_reuse
from recrush.reuse import embeddings
from tests.conftest import require_hub_model
from tests.support.autoencoders import get_fitted_autoencoder
from tests.support.documents import ENGLISH, GERMAN, UNRELATED_GERMAN, generate_prose, reword_text
from tests.support.reuse import COPIED_PASSAGE, ESSAY, ORIGINAL_PASSAGE, REWORDED_PASSAGE, SOURCES


def list_reused_fractions(result):
    return [(summary.document, summary.reused) for summary in result.documents]


def test_find_reuse_returns_exact_spans_of_copy_and_rewording():
    result = find_reuse({"essay": ESSAY, "original": generate_prose(9, 30)}, SOURCES)

    copy, rewording = result
    assert (copy.source, copy.kind) == ("first", "verbatim")
    assert copy.suspect_text == copy.source_text == COPIED_PASSAGE
    assert (rewording.source, rewording.kind) == ("second", "reworded")
    assert rewording.suspect_text == REWORDED_PASSAGE
    assert rewording.source_text == ORIGINAL_PASSAGE
    assert ESSAY[rewording.suspect_start : rewording.suspect_end] == REWORDED_PASSAGE
    expected_fraction = len(f"{COPIED_PASSAGE} {ORIGINAL_PASSAGE}".split()) / len(ESSAY.split())
    assert list_reused_fractions(result) == [
        ("essay", pytest.approx(expected_fraction, abs=0.005)),
        ("original", 0),
    ]


def test_find_reuse_drops_matches_below_min_words():
    assert len(find_reuse([ESSAY], SOURCES, min_words=200)) == 0


def test_suspect_below_min_words_has_no_reused_fraction():
    with pytest.warns(UserWarning, match="short has fewer than 20 words"):
        result = find_reuse({"short": COPIED_PASSAGE[:60], "long": COPIED_PASSAGE}, SOURCES)

    assert list_reused_fractions(result) == [("long", 1), ("short", None)]
    assert [problem.document for problem in result.problems] == ["short"]


def test_summary_matches_the_whole_source():
    source = generate_prose(10, 50)
    summary = reword_text(". ".join(source.split(". ")[2:45:6]) + ".")

    [match] = find_reuse([f"{generate_prose(6)} {summary} {generate_prose(7)}"], [source])

    assert match.source_text == source
    assert match.suspect_text.startswith(summary)
    assert len(match.suspect_text) < 1.3 * len(summary)


def test_long_and_repetitive_texts_match_in_full():
    book = generate_prose(11, 1500)
    repetitive_text = "It is the same. " * 5000
    suspects = {"copy": book, "reworded": reword_text(book), "repetitive": repetitive_text}

    result = find_reuse(suspects, [book, repetitive_text])

    assert [summary.reused for summary in result.documents] == [1, 1, pytest.approx(1, abs=0.1)]


def test_passage_shared_by_100_suspects_is_found_in_each():
    suspects = [f"{generate_prose(seed, 2)} {COPIED_PASSAGE}" for seed in range(100)]

    result = find_reuse(suspects, workers=2)

    assert min(summary.reused for summary in result.documents) > 0.5


def test_translation_is_found_by_default_and_vectors_are_cached(cache_directory, monkeypatch):
    encoder = require_hub_model(embeddings.MULTILINGUAL_MODEL_NAME)
    # Loading the model takes seconds, so the search gets the one that is already loaded.
    encoders = {embeddings.MULTILINGUAL_MODEL_NAME: encoder}
    monkeypatch.setattr(embeddings, "load_sentence_encoder", lambda name, device: encoders[name])
    suspects = {"translated": f"{UNRELATED_GERMAN}{GERMAN}", "original": UNRELATED_GERMAN}
    sources = {"story": f"{generate_prose(1, 3)} {ENGLISH}", "other": generate_prose(2, 3)}

    [match] = find_reuse(suspects, sources)

    assert (match.kind, match.suspect_text, match.source_text) == ("translated", GERMAN, ENGLISH)
    assert len(list(cache_directory.iterdir())) == 4


def test_missing_multilingual_model_is_reported_per_suspect(tmp_path, monkeypatch):
    monkeypatch.setattr(embeddings, "MULTILINGUAL_MODEL_NAME", str(tmp_path))
    suspects = {"de": GERMAN, "en": ENGLISH}

    with pytest.warns(UserWarning, match="de is in de, and was not compared with documents in en"):
        result = find_reuse(suspects, [ENGLISH], encoder=get_fitted_autoencoder("vae", "words"))

    assert list_reused_fractions(result) == [("en", 1), ("de", None)]


def test_find_reuse_raises_when_no_source_is_readable(working_directory):
    Path("broken.pdf").write_text("not a PDF")

    with pytest.raises(RecrushError, match=r"No source could be read: broken\.pdf"):
        find_reuse([ESSAY], "broken.pdf")


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        ({"min_words": 4}, "min_words .* got 4"),
        ({"workers": 0}, "workers .* got 0"),
        ({"ignore": [" "]}, "template to ignore"),
        ({"sources": "two\nlines"}, "treated as a path"),
        ({"sources": ReuseIndex()}, "Call add first"),
    ],
)
def test_find_reuse_rejects_invalid_argument(arguments, expected_error):
    with pytest.raises(RecrushError, match=expected_error):
        find_reuse([ESSAY], **({"sources": SOURCES} | arguments))
