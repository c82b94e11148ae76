"""The variants of a language in a TMX file."""

from pathlib import Path

import pytest

from recrush import RecrushError
from recrush.data.input_options import InputOptions
from recrush.data.pairs import PairExtractor
from recrush.io.read_options import ReadOptions
from recrush.io.readers.dispatch import read_blocks
from recrush.io.sources import find_sources

pytestmark = pytest.mark.usefixtures("working_directory")

CHINESE_UNITS = [{"en-US": "a", "zh-CN": "简"}, {"en-US": "b", "zh-TW": "繁"}]


def read_units(units):
    variant = '<tuv xml:lang="{}"><seg>{}</seg></tuv>'
    body = "".join(
        f"<tu>{''.join(map(variant.format, unit, unit.values(), strict=True))}</tu>"
        for unit in units
    )
    Path("a.tmx").write_text(f"<tmx><body>{body}</body></tmx>", encoding="utf-8")
    [source] = find_sources(["a.tmx"], ReadOptions())
    [block] = read_blocks(source)
    return block()


def extract_pairs(units, *languages):
    batch = read_units(units)
    _, pairs = PairExtractor.from_batch(InputOptions(fields=languages), (), batch)(batch)
    return dict(zip(pairs.names, pairs.columns, strict=True))


def test_each_variant_has_its_own_column():
    rows = read_units([*CHINESE_UNITS, {"en-US": "c", "zh-CN": "体", "zh-TW": "體"}]).to_rows()
    assert rows == [
        {"en": "a", "zh-cn": "简"},
        {"en": "b", "zh-tw": "繁"},
        {"en": "c", "zh-cn": "体", "zh-tw": "體"},
    ]


def test_tmx_is_read_from_a_pipe(monkeypatch):
    expected = read_units(CHINESE_UNITS).to_rows()
    with Path("a.tmx").open() as file:
        monkeypatch.setattr("sys.stdin", file)
        [source] = find_sources(["-"], ReadOptions())
        assert [row for block in read_blocks(source) for row in block().to_rows()] == expected


def test_tag_selects_only_its_variant():
    assert extract_pairs(CHINESE_UNITS, "en-US", "zh_TW") == {"en": ["a", "b"], "zh-tw": ["", "繁"]}


@pytest.mark.parametrize(
    ("units", "languages"),
    [
        (CHINESE_UNITS, ()),
        (CHINESE_UNITS, ("en", "zh")),
        ([{"en": "a", "sr-Latn": "b"}, {"en": "c", "sr-Cyrl": "д"}], ()),
        ([{"en": "bus", "pt-BR": "ônibus", "pt-PT": "autocarro"}], ("en", "pt")),
    ],
)
def test_distinct_variants_are_never_one_side_of_a_pair(units, languages):
    with pytest.raises(RecrushError, match="which two fields"):
        extract_pairs(units, *languages)
