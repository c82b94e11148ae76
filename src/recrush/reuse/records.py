"""The rows that a search returns: one per match, and one per suspect."""

from typing import Literal, NamedTuple

type RecordValue = str | int | float | bool | None


class Match(NamedTuple):
    """A passage of a suspect and the passage of a source that it matches.

    Offsets count characters from 0, and ends are exclusive.

    Attributes:
        suspect: The id of the suspect.
        source: The id of the source.
        suspect_start: The offset of the passage in the suspect.
        suspect_end: The offset after that passage.
        source_start: The offset of the passage in the source.
        source_end: The offset after that passage.
        score: The fraction of shared words, or the mean cosine for a match by sentence vectors.
        kind: "verbatim", "reworded" or "translated".
        quoted: Whether most of the passage is in quotation marks or formatted as a quotation.
        bibliography: Whether most of the passage is in a list of references.
        source_is_suspect: Whether the source is another suspect.
        suspect_page: The page on which the passage starts, from 1, if the suspect is a PDF.
        source_page: The same for the source.
        suspect_paragraph: The paragraph in which it starts, from 1, if the suspect is a docx file.
        source_paragraph: The same for the source.
        suspect_text: The passage in the suspect.
        source_text: The passage in the source.

    Examples:
        >>> from recrush import find_reuse
        >>> passage = "The keeper climbed the stairs every evening."
        >>> [match] = find_reuse([f"So it went. {passage}"], [passage], min_words=5)
        >>> match.kind, match.suspect_start, match.suspect_end
        ('verbatim', 12, 56)
    """

    suspect: str
    source: str
    suspect_start: int
    suspect_end: int
    source_start: int
    source_end: int
    score: float
    kind: Literal["verbatim", "reworded", "translated"]
    quoted: bool
    bibliography: bool
    source_is_suspect: bool
    suspect_page: int | None
    source_page: int | None
    suspect_paragraph: int | None
    source_paragraph: int | None
    suspect_text: str
    source_text: str

    def to_record(self) -> dict[str, RecordValue]:
        """Return the row that `write_matches` writes.

        Returns:
            The value of each output column, by name.
        """
        return {
            "suspect": self.suspect,
            "source": self.source,
            "suspect_start": self.suspect_start,
            "suspect_end": self.suspect_end,
            "source_start": self.source_start,
            "source_end": self.source_end,
            "score": self.score,
            "kind": self.kind,
            "quoted": self.quoted,
            "bibliography": self.bibliography,
            "source_is_suspect": self.source_is_suspect,
            "suspect_page": self.suspect_page,
            "source_page": self.source_page,
            "suspect_paragraph": self.suspect_paragraph,
            "source_paragraph": self.source_paragraph,
            "suspect_text": self.suspect_text,
            "source_text": self.source_text,
        }


class Summary(NamedTuple):
    """How much of one suspect is reused.

    The fractions are of the suspect's words, and are None if it could not be compared at all. A
    word in several matches counts once, for the most literal kind.

    Attributes:
        document: The id of the suspect.
        reused: The fraction in any match, outside the suspect's own quotations and bibliography.
        verbatim: The part of `reused` that is copied.
        reworded: The part of `reused` that is reworded or summarized.
        translated: The part of `reused` that is translated.
        quoted: The fraction that matches, but is in a quotation or a bibliography.
        words: The number of words, without those of ignored templates.
        matches: The number of matches.
        main_source: The id of the source with the most reused words, if any.
        language: The suspect's language codes, joined by "+".
        problem: Why the suspect, or a part of it, was not compared, or "".

    Examples:
        >>> from recrush import find_reuse
        >>> passage = "The keeper climbed the stairs every evening."
        >>> result = find_reuse([f"So it went. {passage}"], {"story": passage}, min_words=5)
        >>> [summary] = result.documents
        >>> summary.reused, summary.words, summary.main_source
        (0.7, 10, 'story')
    """

    document: str
    reused: float | None = None
    verbatim: float | None = None
    reworded: float | None = None
    translated: float | None = None
    quoted: float | None = None
    words: int = 0
    matches: int = 0
    main_source: str | None = None
    language: str = ""
    problem: str = ""

    def to_record(self) -> dict[str, RecordValue]:
        """Return the row that `write_summary` writes.

        Returns:
            The value of each output column, by name.
        """
        return {
            "document": self.document,
            "reused": self.reused,
            "verbatim": self.verbatim,
            "reworded": self.reworded,
            "translated": self.translated,
            "quoted": self.quoted,
            "words": self.words,
            "matches": self.matches,
            "main_source": self.main_source,
            "language": self.language,
            "problem": self.problem,
        }


# (whether the document is a suspect, its id). A suspect and a source can have the same id.
type DocumentKey = tuple[bool, str]
