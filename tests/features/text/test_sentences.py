import pytest

from recrush.features.text.sentences import split_sentences

WHITESPACE = [character for character in map(chr, range(0x3001)) if character.isspace()]


@pytest.mark.parametrize("template", ["We chose plan B{}. Then we left.", "B {0}{0}.", "{}."])
def test_any_whitespace_before_a_period_is_accepted(template, capfd):
    for character in WHITESPACE:
        text = template.format(character)

        assert "".join(split_sentences(text)) == text

    assert capfd.readouterr().err == ""


def test_wide_space_splits_like_an_ascii_space():
    assert split_sentences("Eat more fruit\xa0. Then rest.") == [
        "Eat more fruit\xa0. ",
        "Then rest.",
    ]
