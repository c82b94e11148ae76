"""Documents with corrupted bytes."""

import random

import pytest
from fpdf import FPDF

from recrush import RecrushError
from recrush.io.documents.document import Document, DocumentError
from tests.support.documents import build_docx, build_docx_run, read_documents

HTML = b"<html><![if x]><p class='a'>b &amp; <q>c</q><!-- d --><script>e</script>"
TMX = b"""<?xml version="1.0" encoding="UTF-8"?>
<tmx version="1.4"><header srclang="en"/><body>
<tu><tuv xml:lang="en-US"><seg>Where is <bpt i="1">b</bpt>my card? It has not arrived.</seg></tuv>
<tuv xml:lang="de"><seg>Wo ist meine Karte? Sie ist nicht angekommen.</seg></tuv></tu>
</body></tmx>"""
REPLACEMENT_BYTES = b"\0\xff<>[]/ 019-"


def create_pdf():
    pdf = FPDF()
    pdf.set_compression(False)
    pdf.add_page()
    pdf.set_font("Times")
    pdf.multi_cell(30, 5, "some words " * 30)
    return pdf.output()


CONTENT_FACTORIES = {
    "docx": lambda: build_docx([build_docx_run("a"), build_docx_run("b")]),
    "html": lambda: HTML,
    "pdf": create_pdf,
    "tmx": lambda: TMX,
}


def read_entry_types(path, content):
    """Write `content` to `path`, and return the type of each entry that reading it yields."""
    path.write_bytes(content)
    return [type(entry) for entry in read_documents(path, ["en"])]


@pytest.mark.parametrize("extension", CONTENT_FACTORIES)
def test_corrupted_document_is_read_or_reported(extension, tmp_path):
    path = tmp_path / f"file.{extension}"
    content = CONTENT_FACTORIES[extension]()
    assert read_entry_types(path, content) == [Document]

    rng = random.Random(0)
    readable_count = 0
    for _ in range(60):
        corrupted = bytearray(content)
        for _ in range(rng.randint(1, 4)):
            corrupted[rng.randrange(len(corrupted))] = rng.choice(REPLACEMENT_BYTES)
        try:
            entry_types = read_entry_types(path, corrupted)
        except RecrushError as error:
            # Only a file of records stops the run. A document's error is an entry.
            assert extension == "tmx"
            assert path.name in str(error)
        else:
            assert entry_types in ([Document], [DocumentError])
            readable_count += entry_types == [Document]
    assert readable_count > 0
