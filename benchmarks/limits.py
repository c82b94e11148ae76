"""Files beyond each documented limit, and worst cases within them, under memory and CPU limits."""

import gzip
import io
import resource
import struct
import subprocess
import tempfile
import time
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
from pyarrow import parquet

from benchmarks import harness
from benchmarks.timing import RECRUSH_COMMAND
from recrush import Autoencoder, Sieve

MB = 1 << 20
MAX_MEMORY_BYTES = 6 << 30
MAX_CPU_SECONDS = 120
MAX_MESSAGE_LENGTH = 110
DOCX_NAMESPACE = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
PDF_TEXT = b"BT/F 9 Tf 9 9 Td(a few words)Tj ET\n"

SCORE_COMMAND = "score sieve {input} -o out.jsonl"
ANOMALIES_COMMAND = "anomalies {input} -o out.jsonl"
REUSE_COMMAND = "reuse {input} copy.{input}"


class Case(NamedTuple):
    file_name: str
    build_content: Callable[[], bytes]
    command: str = SCORE_COMMAND


def build_gzip(prefix: bytes, repeated: bytes, megabytes: int) -> bytes:
    """Return a small multi-member gzip file of `prefix` and then `megabytes` of `repeated`."""
    return gzip.compress(prefix) + gzip.compress(repeated * (MB // len(repeated))) * megabytes


def build_zip(member_name: str, chunks: list[bytes]) -> bytes:
    buffer = io.BytesIO()
    with (
        zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(member_name, "w", force_zip64=True) as member,
    ):
        member.writelines(chunks)
    return buffer.getvalue()


def build_docx(body_chunks: list[bytes]) -> bytes:
    start_tag = f"<w:document {DOCX_NAMESPACE}>".encode()
    return build_zip("word/document.xml", [start_tag, *body_chunks, b"</w:document>"])


def build_png(image_size: int) -> bytes:
    """Return a square grayscale PNG without pixel data."""
    header = struct.pack(">IIBBBBB", image_size, image_size, 8, 0, 0, 0, 0)
    content = b"\x89PNG\r\n\x1a\n"
    for chunk_type, data in ((b"IHDR", header), (b"IDAT", b""), (b"IEND", b"")):
        checksum = zlib.crc32(chunk_type + data)
        content += struct.pack(">I", len(data)) + chunk_type + data + struct.pack(">I", checksum)
    return content


def build_pdf(page_content: bytes, page_count: int = 1) -> bytes:
    stream = zlib.compress(page_content)
    font = b"<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Count %d/Kids[%b]>>" % (page_count, b"3 0 R " * page_count),
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R/Resources%b>>" % font,
        b"<</Filter/FlateDecode/Length %d>>stream\n%b\nendstream" % (len(stream), stream),
    ]
    body = b"".join(
        b"%d 0 obj%b\nendobj\n" % (number, content) for number, content in enumerate(objects, 1)
    )
    return b"%PDF-1.4\n" + body + b"trailer<</Root 1 0 R>>\n%%EOF"


def build_parquet(cell_bytes: int) -> bytes:
    buffer = io.BytesIO()
    parquet.write_table(pa.table({"text": ["a " * (cell_bytes // 2)]}), buffer, compression="zstd")
    return buffer.getvalue()


def build_npy_header(shape: tuple[int, ...]) -> bytes:
    buffer = io.BytesIO()
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(buffer, header)
    return buffer.getvalue()


CASES = {
    "a line of 4 GB, compressed": Case("a.txt.gz", lambda: build_gzip(b"", b"a ", 4000)),
    "a line of 100 MB with no space": Case("a.txt.gz", lambda: build_gzip(b"", b"abcdefg", 100)),
    "a CSV cell of 4 GB, compressed": Case(
        "a.csv.gz", lambda: build_gzip(b"id,text\n" + b"1,a\n" * 2000 + b'2,"', b"a\n", 4000)
    ),
    "a JSON list of 4 GB, compressed": Case(
        "a.json.gz", lambda: build_gzip(b"[\n", b'"abc",\n', 4000)
    ),
    "JSON a million levels deep": Case("a.jsonl", lambda: b'{"text":' + b"[" * 10**6),
    "a Parquet cell of 600 MB": Case("a.parquet", lambda: build_parquet(600 * MB)),
    "a workbook of 3 GB, compressed": Case(
        "a.xlsx", lambda: build_zip("xl/a.xml", [b" " * MB] * 3000)
    ),
    "a million columns": Case("a.csv", lambda: (b"1," * 10**6 + b"1\n") * 3, ANOMALIES_COMMAND),
    "an array header that declares 4 TB": Case(
        "a.npy", lambda: build_npy_header((10**6, 10**6)), ANOMALIES_COMMAND
    ),
    "an image of 3,600 megapixels": Case(
        "a.png", lambda: build_png(60_000), f"{ANOMALIES_COMMAND} --encoder scratch"
    ),
    "a TMX unit of 4 GB, compressed": Case(
        "a.tmx.gz", lambda: build_gzip(b"<tmx><tu>", b"a ", 4000)
    ),
    "TMX a million levels deep": Case("a.tmx", lambda: b"<tmx>" + b"<tu>" * 10**6),
    "a tree 100,000 levels deep": Case(
        "a.txt", lambda: b"(a " * 10**5 + b")" * 10**5, "ae encode trees {input}"
    ),
    "a document of 100 MB, compressed": Case(
        "a.txt.gz", lambda: build_gzip(b"", b"a b. ", 100), REUSE_COMMAND
    ),
    "a document of 19 million periods": Case(
        "a.txt", lambda: b"a. " * 20 + b"." * 19 * 10**6, REUSE_COMMAND
    ),
    "a document of one sentence, repeated": Case(
        "a.txt", lambda: b"It is the same. " * 300_000, REUSE_COMMAND
    ),
    "a document of unclosed quotes and brackets": Case(
        "a.txt", lambda: '„a "b <c ](d '.encode() * 200_000, REUSE_COMMAND
    ),
    "HTML of unclosed tags": Case(
        "a.html", lambda: b"a b " * 20 + b"<a b='" * 10**6, REUSE_COMMAND
    ),
    "a docx of 1 GB, compressed": Case(
        "a.docx", lambda: build_docx([b" " * MB] * 1000), REUSE_COMMAND
    ),
    "a docx of empty paragraphs": Case(
        "a.docx", lambda: build_docx([b"<w:p/>" * 10**5] * 300), REUSE_COMMAND
    ),
    "a PDF of 100,000 pages": Case("a.pdf", lambda: build_pdf(PDF_TEXT, 10**5), REUSE_COMMAND),
    "a PDF page of 100 MB, compressed": Case(
        "a.pdf", lambda: build_pdf(PDF_TEXT * (100 * MB // len(PDF_TEXT))), REUSE_COMMAND
    ),
}


def set_resource_limits() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_CPU_SECONDS, MAX_CPU_SECONDS))


def run_case(case: Case, directory: Path) -> dict:
    content = case.build_content()
    (directory / case.file_name).write_bytes(content)
    (directory / f"copy.{case.file_name}").write_bytes(content)
    arguments = case.command.format(input=case.file_name).split()
    stderr_path = directory / "stderr"
    peak_bytes = 0
    start = time.perf_counter()
    with stderr_path.open("w") as stderr:
        process = psutil.Popen(
            [*RECRUSH_COMMAND, *arguments, "--workers", "1"],
            cwd=directory,
            stdout=subprocess.DEVNULL,
            stderr=stderr,
            preexec_fn=set_resource_limits,
        )
        while process.poll() is None:
            peak_bytes = max(peak_bytes, process.memory_info().rss)
            time.sleep(0.05)
    messages = stderr_path.read_text().splitlines()
    return {
        "seconds": time.perf_counter() - start,
        "peak MB": peak_bytes // MB,
        "exit status": process.returncode,
        "last message": messages[-1][:MAX_MESSAGE_LENGTH] if messages else "",
    }


def main() -> None:
    parser = harness.create_parser(__doc__)
    parser.add_argument("--only", default="", help="a substring of the names of the cases to run")
    args = parser.parse_args()
    texts = [f"a text about the number {number}" for number in range(30)]
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        Sieve().fit(texts).save(directory / "sieve")
        Autoencoder("recursive", steps=1).fit(texts).save(directory / "trees")
        rows = {
            name: run_case(case, directory) for name, case in CASES.items() if args.only in name
        }
    with pd.option_context("display.max_colwidth", None):
        harness.print_table("Limits", pd.DataFrame.from_dict(rows, "index"), 1)


if __name__ == "__main__":
    main()
