"""Words of a suspect that do not count as reuse: quotations, bibliographies and template text."""

import re
from collections.abc import Iterable

import numpy as np

from recrush.reuse.corpus import TokenizedDocument
from recrush.reuse.exact_matches import hash_ngrams
from recrush.reuse.tokenization import TokenizedText
from recrush.utils.hashing import isin_sorted

TEMPLATE_NGRAM_LENGTH = 6  # This many consecutive words of a template are removed from a suspect.
MAX_CITATION_GAP_WORDS = 60  # Between consecutive years or links of a bibliography.
MAX_ENTRY_TAIL_LENGTH = 400  # In characters, after the last year or link.

_QUOTATION_MARK_PAIRS = ("„“", "„”", "“”", "«»", "»«", "「」", "『』")
_SINGLE_NEWLINE = r"\n(?![ \t\r]*\n)"  # A quotation ends with its paragraph.
_QUOTATION_ALTERNATIVES = [
    *(
        rf"{opening}(?:[^{opening}{closing}\n]|{_SINGLE_NEWLINE}){{1,3000}}+{closing}"
        for opening, closing in map(tuple, _QUOTATION_MARK_PAIRS)
    ),
    rf'"(?<![\w"]")(?=\S)(?:[^"\n]|{_SINGLE_NEWLINE}){{1,3000}}+(?<=\S)"(?!\w)',
    rf"‘(?:[^‘’\n]|’(?=\w)|{_SINGLE_NEWLINE}){{1,3000}}+’",
    r"^> .*",  # A Markdown block quote.
]
_QUOTATION_PATTERN = re.compile(
    f'(?=[„“«»「『"‘>])(?:{"|".join(_QUOTATION_ALTERNATIVES)})', re.MULTILINE
)


def _compile_heading_pattern(titles: str) -> re.Pattern[str]:
    """Return a pattern for a line that has one of `titles`, with any numbering and markup."""
    return re.compile(
        rf"^[ \t#*_\d.IVX]{{0,12}}(?:{titles})[ \t*_:：\r]*$", re.MULTILINE | re.IGNORECASE
    )


_BIBLIOGRAPHY_HEADING_PATTERN = _compile_heading_pattern(
    "references?|reference list|bibliograph(?:y|ie)|works cited|literature(?: cited)?|sources"
    "|literatur(?:verzeichnis)?|quellen(?:verzeichnis)?|références(?: bibliographiques)?"
    "|refer[eê]ncias|bibliograf[ií]a|(?:список )?(?:использованн[а-я]+ )?(?:литератур[аы]"
    "|источник(?:и|ов))|библиография|参考文献|المراجع"
)
_NEXT_SECTION_PATTERN = _compile_heading_pattern(
    r"(?:appendi\w+|anhang|annexe?|приложени\w|chapter|kapitel|глава)\b.{0,60}"
)
_CITATION_PATTERN = re.compile(r"\b(?:1[5-9]|20)\d\d(?!\d)|https?://|www\.|doi:")


def compute_quotation_mask(tokenized: TokenizedDocument) -> np.ndarray:
    """Return whether each word is within quotation marks or formatted as a quotation."""
    document = tokenized.document
    spans = [match.span() for match in _QUOTATION_PATTERN.finditer(document.text)]
    return _mask_words_in_spans(tokenized.tokens, spans + document.quotation_spans)


def compute_bibliography_mask(tokenized: TokenizedDocument) -> np.ndarray:
    """Return whether each word is between a bibliography heading and its last citation."""
    text = tokenized.document.text
    spans = []
    end = 0
    for heading in _BIBLIOGRAPHY_HEADING_PATTERN.finditer(text):
        if heading.start() < end:
            continue
        next_section = _NEXT_SECTION_PATTERN.search(text, heading.end())
        section_end = next_section.start() if next_section else len(text)
        end = _find_last_citation_end(tokenized, heading.end(), section_end)
        if end == heading.end():
            continue
        entry_end = text.find("\n\n", end, end + MAX_ENTRY_TAIL_LENGTH)
        if entry_end < 0:
            entry_end = min(section_end, end + MAX_ENTRY_TAIL_LENGTH)
        spans.append((heading.start(), entry_end))
    return _mask_words_in_spans(tokenized.tokens, spans)


def hash_template_ngrams(templates: Iterable[TokenizedText]) -> np.ndarray:
    """Return the sorted, distinct n-gram hashes of `templates`."""
    hashes = [hash_ngrams(template.stems, TEMPLATE_NGRAM_LENGTH) for template in templates]
    return np.unique(np.concatenate([np.empty(0, np.uint64), *hashes]))


def remove_template_words(tokens: TokenizedText, template_hashes: np.ndarray) -> TokenizedText:
    """Return `tokens` without the words of any n-gram that is in `template_hashes`."""
    if len(template_hashes) == 0 or tokens.word_count < TEMPLATE_NGRAM_LENGTH:
        return tokens
    is_template_ngram = isin_sorted(
        hash_ngrams(tokens.stems, TEMPLATE_NGRAM_LENGTH), template_hashes
    )
    return tokens.remove_words(np.convolve(is_template_ngram, np.ones(TEMPLATE_NGRAM_LENGTH)) > 0)


def _find_last_citation_end(tokenized: TokenizedDocument, start: int, limit: int) -> int:
    """Return the offset after the closely spaced citations that follow `start`, or `start`."""
    end = start
    for citation in _CITATION_PATTERN.finditer(tokenized.document.text, start, limit):
        gap_start, gap_end = tokenized.tokens.start_offsets.searchsorted([end, citation.start()])
        if gap_end - gap_start > MAX_CITATION_GAP_WORDS:
            break
        end = citation.end()
    return end


def _mask_words_in_spans(tokens: TokenizedText, spans: list[tuple[int, int]]) -> np.ndarray:
    """Return whether each word starts within any of the character `spans`."""
    word_spans = tokens.start_offsets.searchsorted(np.array(spans, int).reshape(-1, 2))
    start_counts = np.bincount(word_spans[:, 0], minlength=tokens.word_count + 1)
    end_counts = np.bincount(word_spans[:, 1], minlength=tokens.word_count + 1)
    return (start_counts - end_counts).cumsum()[:-1] > 0
