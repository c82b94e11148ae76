import pytest

from recrush.data.text_cleaning import clean_text, compute_text_fingerprints


@pytest.mark.parametrize(
    "formatted_text",
    [
        "<div><script>var a = 1;</script><!-- x -->It&#39;s a <b>caf&eacute;</b> menu</div>",
        "\x1b[1;32mit's a café\x1b[0m menu",
        "## It’s a [CAFÉ](https://example.org/a) *menu*",
        "\ufeffit's\u00a0a\tcafe\u0301\r\n ｍｅｎｕ",
    ],
)
def test_fingerprint_is_independent_of_formatting(formatted_text):
    actual, expected = compute_text_fingerprints(
        [clean_text(formatted_text), clean_text("it's a café menu")]
    )

    assert actual == expected


def test_clean_text_does_not_treat_comparisons_as_tags():
    assert clean_text("if a < b and c > d").split() == b"if a b and c d".split()
