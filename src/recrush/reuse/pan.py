"""Matches in the XML format of PAN's text alignment task."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from recrush.reuse.outputs import OutputFile, iter_file_stems
from recrush.reuse.records import Match

_INVALID_XML_PATTERN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def iter_pan_files(matches: Sequence[Match]) -> Iterator[OutputFile]:
    """Yield the file SUSPECT-SOURCE.xml for each pair of documents in `matches`."""
    matches_by_pair = defaultdict(list)
    for match in matches:
        matches_by_pair[match.suspect, match.source].append(match)
    stems = iter_file_stems(
        f"{_get_base_name(suspect)}-{_get_base_name(source)}" for suspect, source in matches_by_pair
    )
    for stem, pair_matches in zip(stems, matches_by_pair.values(), strict=True):
        yield OutputFile(f"{stem}.xml", _render_pair(pair_matches))


def _render_pair(matches: list[Match]) -> str:
    root = Element("document", reference=_INVALID_XML_PATTERN.sub("", matches[0].suspect))
    for match in matches:
        attributes = {
            "name": "detected-plagiarism",
            "source_reference": _INVALID_XML_PATTERN.sub("", match.source),
            "this_offset": str(match.suspect_start),
            "this_length": str(match.suspect_end - match.suspect_start),
            "source_offset": str(match.source_start),
            "source_length": str(match.source_end - match.source_start),
        }
        SubElement(root, "feature", attributes)
    indent(root)
    return tostring(root, "unicode") + "\n"


def _get_base_name(document_id: str) -> str:
    return document_id.rpartition("/")[2].removesuffix(".txt")
