"""Selection of a file's text encoding."""

from pathlib import Path

import pytest

from recrush import RecrushError
from recrush.io.documents.dispatch import read_document
from tests.support.records import read_records, read_rows

pytestmark = pytest.mark.usefixtures("working_directory")

RUSSIAN = "Вчера вечером в городе прошёл сильный дождь, и многие улицы были затоплены водой."
FRENCH = "Hier soir, l’été a été très pluvieux près de la côte, où les élèves étaient déjà arrivés."


@pytest.mark.parametrize("line", [RUSSIAN, FRENCH, "pay the café"])
@pytest.mark.parametrize("prefix", [b"", b"\xef\xbb\xbf"])
def test_corrupt_byte_in_utf8_makes_only_its_line_bad(line, prefix):
    result = read_records("a.txt", prefix + f"{line}\n".encode() + b"one \xe9 byte\nthe end\n")
    assert result.texts == [line, "the end"]
    assert [record.position for record in result.bad_records] == ["line 2"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (RUSSIAN, "cp866"),
        (RUSSIAN, "cp1251"),
        (RUSSIAN, "koi8-r"),
        (FRENCH, "mac_roman"),
        (FRENCH, "cp1252"),
        (FRENCH, "utf-16-le"),
        ("今日はとても良い天気ですね。明日も晴れるでしょう。", "iso2022_jp"),
        ("今天的天气非常好，我们一起去公园散步吧。", "gbk"),
        ("\x1b[32mcolored\x1b[0m café", "utf-8"),
    ],
)
def test_encoding_is_detected_in_records_and_documents(text, encoding):
    assert read_records("a.txt", text.encode(encoding)).texts == [text]
    assert read_document("a", Path("a.txt"), None).text == text


def test_uncertain_encoding_is_an_error_that_names_the_option():
    lines = ["id,total,Город", *(f"{index},{index * 7919},{index % 7}" for index in range(300))]
    content = "\n".join(lines).encode("cp866")
    with pytest.raises(RecrushError, match=r"a\.csv .* uncertain; name it with --encoding"):
        read_rows("a.csv", content)
    assert "Город" in read_rows("a.csv", content, encoding="cp866")[0]


def test_document_with_corrupt_byte_is_read_with_a_warning():
    Path("a.txt").write_bytes(RUSSIAN.encode() + b"\xff" + FRENCH.encode())
    document = read_document("a", Path("a.txt"), None)
    assert document.text == f"{RUSSIAN}\ufffd{FRENCH}"
    assert "not valid UTF-8" in document.extraction_warning
