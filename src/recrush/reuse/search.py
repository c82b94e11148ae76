"""`find_reuse`: the search for passages of suspects that come from other documents."""

import warnings
from collections import defaultdict
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from recrush.base import get_fitted_state
from recrush.data.aliases import FieldLike
from recrush.errors import RecrushError, escape_control_characters
from recrush.io.documents.document import DocumentError
from recrush.reuse.comparison import Comparator, EmbeddedCorpus
from recrush.reuse.config import CacheLike, RuntimeConfig
from recrush.reuse.corpus import Corpus, TokenizedDocument, collect_path_hashes
from recrush.reuse.document_source import DocumentsLike, DocumentSource
from recrush.reuse.embeddings import EncoderLike, SentenceEmbedder
from recrush.reuse.exclusions import hash_template_ngrams, remove_template_words
from recrush.reuse.index import ReuseIndex, find_saved_index
from recrush.reuse.index_state import ReuseIndexState
from recrush.reuse.loading import create_no_documents_error, load_documents, make_ids_unique
from recrush.reuse.matches import AlignedSource, build_suspect_result
from recrush.reuse.outputs import ProtectedFiles
from recrush.reuse.records import Summary
from recrush.reuse.result import ReuseResult
from recrush.reuse.tokenization import TokenizedText
from recrush.utils.validation import validate_integer

DEFAULT_MIN_WORDS = 20
SMALLEST_MIN_WORDS = 5


class IncompleteComparisonWarning(UserWarning):
    """Some documents were not compared, or not in full. The result's `problems` lists them."""


@dataclass(frozen=True)
class _Comparison:
    """The outcome of comparing the suspects with all sources."""

    suspects: Corpus
    aligned_sources: dict[int, list[AlignedSource]]  # By suspect index.
    compared_indices: set[int]
    errors: list[DocumentError]


def find_reuse(
    suspects: DocumentsLike,
    sources: DocumentsLike | ReuseIndex | None = None,
    *,
    each_other: bool = False,
    ignore: DocumentsLike | None = None,
    encoder: EncoderLike = None,
    min_words: int = DEFAULT_MIN_WORDS,
    field: FieldLike = None,
    id: str | None = None,
    cache: CacheLike = True,
    workers: int = 1,
    device: str = "auto",
    progress: bool | None = None,
) -> ReuseResult:
    """Find the passages of `suspects` that are copied, reworded or translated from `sources`.

    Documents that cannot be read or compared are skipped. They are listed in the result's
    `problems`, and cause one `UserWarning`.

    Args:
        suspects: The documents to check: a file, directory or glob, a list of `Path` objects, a
            dict of texts by id, a list of texts, or a table of records.
        sources: Documents in the same forms, or a `ReuseIndex` or its directory. If None, the
            suspects are compared with each other.
        each_other: Whether to compare the suspects with each other as well as with `sources`.
        ignore: Templates that all suspects share, such as the assignment. Any six consecutive
            words of a template are removed from the suspects.
        encoder: The hub name or directory of a sentence encoder, or a fitted `Autoencoder` of
            texts or its directory. None uses the mean of static token embeddings. It must be
            None if `sources` is an index, which has its own.
        min_words: The minimum number of words in a match, at least 5.
        field: For records, the field or fields of the text. By default it is inferred.
        id: For records, the field of the id. By default it is a field such as `id` or `name`.
        cache: The directory that caches a pretrained encoder's vectors. True selects
            `recrush/vectors` in the user's cache directory, and False disables the cache.
        workers: The number of processes that read and align documents.
        device: Where encoders run: "auto", "cpu", "cuda" or "cuda:N".
        progress: Whether to show progress bars. None shows them only in a terminal.

    Returns:
        A sequence of the matches, which also has a summary of each suspect and writes reports.

    Raises:
        RecrushError: If an argument is invalid, a template cannot be read, no suspect or no source
            can be read, or there is only one document.

    Examples:
        >>> passage = "The old lighthouse keeper climbed the stairs every evening."
        >>> suspects = {"essay": f"It is known. {passage}"}
        >>> result = find_reuse(suspects, {"story": passage}, min_words=5)
        >>> [(match.suspect, match.source, match.kind) for match in result]
        [('essay', 'story', 'verbatim')]
        >>> result.documents[0].reused
        0.75
    """
    validate_integer("min_words", min_words, minimum=SMALLEST_MIN_WORDS)
    config = RuntimeConfig.from_arguments(
        cache=cache, workers=workers, device=device, progress=progress
    )
    # Resolving every argument first reports a wrong path before any slow work.
    resolved_sources = _resolve_sources(sources, field, id, device)
    if encoder and isinstance(resolved_sources, ReuseIndexState):
        raise RecrushError(
            f"encoder must be None when sources is an index, which has its own, got {encoder!r}. "
            "Omit it, or create a new index with that encoder."
        )
    suspect_source = DocumentSource.from_items(suspects, field, id)
    template_source = DocumentSource() if ignore is None else DocumentSource.from_items(ignore)
    templates = [] if ignore is None else _load_templates(template_source)
    input_paths = [*suspect_source.paths, *template_source.paths]

    documents, errors = _load_suspects(suspect_source, templates, min_words, config)
    if resolved_sources is None and len(documents) < 2:
        raise RecrushError(
            "There is only one suspect, and nothing to compare it with. Pass sources."
        )
    if isinstance(resolved_sources, DocumentSource):
        input_paths += resolved_sources.paths
        index = ReuseIndex(encoder, cache=cache, workers=workers, device=device, progress=progress)
        resolved_sources = get_fitted_state(index.add(resolved_sources))
    comparison = _compare_suspects(
        documents, resolved_sources, encoder, config, min_words=min_words, each_other=each_other
    )
    result = _build_result(comparison, errors + comparison.errors, resolved_sources, input_paths)
    if result.problems:
        message = escape_control_characters(_describe_problems(result))
        warnings.warn(message, IncompleteComparisonWarning, stacklevel=2)
    return result


def _resolve_sources(
    sources: DocumentsLike | ReuseIndex | None, field: FieldLike, id_field: str | None, device: str
) -> ReuseIndexState | DocumentSource | None:
    if sources is None:
        return None
    if isinstance(sources, str | PathLike):
        sources = find_saved_index(sources, device) or sources
    if isinstance(sources, ReuseIndex):
        return get_fitted_state(sources)
    return DocumentSource.from_items(sources, field, id_field)


def _load_templates(source: DocumentSource) -> list[TokenizedText]:
    templates, errors = load_documents(source, RuntimeConfig(progress=False))
    if errors:
        raise RecrushError(f"A template to ignore cannot be used: {errors[0]}.")
    return [template.tokens for template in templates]


def _load_suspects(
    source: DocumentSource, templates: list[TokenizedText], min_words: int, config: RuntimeConfig
) -> tuple[list[TokenizedDocument], list[DocumentError]]:
    """Return the suspects that are long enough to match, without the words of `templates`."""
    documents, errors = load_documents(source, config)
    suspects = []
    for tokenized in documents:
        if tokenized.tokens.word_count >= min_words:
            suspects.append(tokenized)
        else:
            reason = f"has fewer than {min_words} words, the minimum of a match (--min-words)"
            errors.append(DocumentError(tokenized.document.id, reason))
    if not suspects:
        raise create_no_documents_error("suspect", errors)
    template_hashes = hash_template_ngrams(templates)
    suspects = [
        suspect._replace(tokens=remove_template_words(suspect.tokens, template_hashes))
        for suspect in make_ids_unique(suspects)
    ]
    return suspects, errors


def _compare_suspects(
    documents: list[TokenizedDocument],
    source_index: ReuseIndexState | None,
    encoder: EncoderLike,
    config: RuntimeConfig,
    *,
    min_words: int,
    each_other: bool,
) -> _Comparison:
    """Align the suspects with the sources and, where required, with each other."""
    # A suspect's file among the sources counts as that suspect, so that no printable page names it.
    suspect_hashes = collect_path_hashes(documents)
    if source_index is None:
        embedder = SentenceEmbedder.from_argument(encoder, config)
        needs_suspect_index = True
    else:
        embedder = source_index.create_embedder(config)
        needs_suspect_index = each_other or any(
            source.path_hash in suspect_hashes for source in source_index.corpus.documents
        )

    indexes = [] if source_index is None else [source_index]
    if needs_suspect_index:
        suspect_index = ReuseIndexState.from_documents(documents, [], embedder)
        indexes.append(suspect_index)
        suspects = EmbeddedCorpus(suspect_index.corpus, suspect_index.vector_index.vectors)
    else:
        corpus = Corpus.from_documents(documents)
        suspects = EmbeddedCorpus(corpus, embedder.embed_corpus(corpus))

    comparator = Comparator(suspects, embedder, min_words, config)
    aligned_sources = defaultdict(list)
    for index in indexes:
        is_suspect = index is not source_index
        for pair, alignments in comparator.compare_with(index).items():
            source = index.corpus[pair.source_index]
            if is_suspect or source.document.path_hash not in suspect_hashes:
                aligned_source = AlignedSource(source, is_suspect, alignments)
                aligned_sources[pair.suspect_index].append(aligned_source)
    errors = list(comparator.iter_language_errors())
    return _Comparison(suspects.corpus, aligned_sources, comparator.compared_indices, errors)


def _build_result(
    comparison: _Comparison,
    errors: list[DocumentError],
    source_index: ReuseIndexState | None,
    input_paths: list[Path],
) -> ReuseResult:
    reasons_by_id = defaultdict(list)
    for error in errors:
        reasons_by_id[error.document].append(error.reason)

    matches = []
    summaries = []
    for index in range(len(comparison.suspects)):
        aligned_sources = comparison.aligned_sources.get(index, [])
        suspect_matches, summary = build_suspect_result(comparison.suspects[index], aligned_sources)
        if index not in comparison.compared_indices and not suspect_matches:
            summary = Summary(summary.document, words=summary.words, language=summary.language)
        matches += suspect_matches
        reasons = reasons_by_id.pop(summary.document, [])
        summaries.append(summary._replace(problem="; ".join(reasons)))
    for document_id, reasons in reasons_by_id.items():
        summaries.append(Summary(document_id, problem="; ".join(reasons)))
    summaries.sort(key=lambda summary: (summary.reused is None, -(summary.reused or 0)))

    texts = {(True, document.id): document.text for document in comparison.suspects.documents}
    for aligned_sources in comparison.aligned_sources.values():
        for aligned_source in aligned_sources:
            document = aligned_source.source.document
            texts.setdefault((aligned_source.is_suspect, document.id), document.text)
    sources = [] if source_index is None else source_index.corpus.documents
    return ReuseResult(
        matches=matches,
        documents=summaries,
        texts=texts,
        suspect_problems=errors,
        source_problems=[] if source_index is None else source_index.errors,
        source_count=0 if source_index is None else len(source_index.corpus),
        _protected_files=ProtectedFiles(
            [path.absolute() for path in input_paths],
            frozenset(source.path_hash for source in sources),
        ),
    )


def _describe_problems(result: ReuseResult) -> str:
    first_problem, *other_problems = result.problems
    if not other_problems:
        return f"{first_problem}."
    return f"{first_problem}. See .problems for {len(other_problems):,} more."
