"""Load the reuse corpora and their ground truth."""

import json
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from benchmarks.reuse.plagdet import Case

# Items alternate between these splits. recrush's thresholds were tuned on the first.
SPLITS = ("tuned", "other")


class PanPair(NamedTuple):
    """A document pair that PAN lists. `category` is its directory, such as "01-no-plagiarism"."""

    suspect: str
    source: str
    category: str
    split: str
    true_cases: list[Case]


@contextmanager
def extract_corpus(data_directory: Path, name: str) -> Iterator[Path]:
    """Extract an archive to a temporary directory, and yield the root of the corpus."""
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        tarfile.open(data_directory / f"reuse/{name}.tar.gz") as archive,
    ):
        archive.extractall(temporary_directory, filter="data")
        yield Path(temporary_directory, name)


def load_pan_pairs(corpus_directory: Path) -> list[PanPair]:
    pairs = []
    for directory in sorted(corpus_directory.glob("0*")):
        for index, line in enumerate((directory / "pairs").read_text().splitlines()):
            suspect, source = line.split()
            true_cases = _load_pan_cases(directory, suspect, source)
            pairs.append(PanPair(suspect, source, directory.name, SPLITS[index % 2], true_cases))
    return pairs


def _load_pan_cases(directory: Path, suspect: str, source: str) -> list[Case]:
    annotations = ElementTree.parse(directory / f"{Path(suspect).stem}-{Path(source).stem}.xml")
    cases = []
    for feature in annotations.iterfind("feature[@name='plagiarism']"):
        suspect_start = int(feature.get("this_offset"))
        suspect_end = suspect_start + int(feature.get("this_length"))
        source_start = int(feature.get("source_offset"))
        source_end = source_start + int(feature.get("source_length"))
        cases.append(Case(suspect, source, suspect_start, suspect_end, source_start, source_end))
    return cases


def load_ntrex_cases(corpus_directory: Path, language: str) -> list[Case]:
    cases = []
    for line in (corpus_directory / "truth.jsonl").read_text().splitlines():
        case = Case(**json.loads(line))
        if case.suspect.startswith(f"susp-{language}"):
            cases.append(
                case._replace(suspect=Path(case.suspect).name, source=Path(case.source).name)
            )
    return cases


def read_texts(directory: Path) -> dict[str, str]:
    """Return each file's text by name. Newlines are not translated, so offsets stay valid."""
    paths = sorted(directory.iterdir())
    return {path.name: path.read_bytes().decode("utf-8-sig") for path in paths}
