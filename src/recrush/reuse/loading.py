"""Parallel reading and tokenization of documents."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import batched, chain

from recrush.errors import RecrushError
from recrush.io.documents.document import DocumentError
from recrush.parallel.local import LocalExecutor
from recrush.reuse.config import RuntimeConfig
from recrush.reuse.corpus import TokenizedDocument
from recrush.reuse.document_source import DocumentSource, LazyDocument
from recrush.reuse.languages import detect_languages
from recrush.reuse.normalization import normalize_text
from recrush.reuse.tokenization import tokenize_text
from recrush.utils.progress import show_progress

# The limits apply to the suspects and to the sources separately.
MAX_DOCUMENT_COUNT = 200_000
MAX_WORD_COUNT = 200_000_000

_DOCUMENTS_PER_TASK = 16
_MAX_LISTED_ERROR_COUNT = 3


def load_documents(
    source: DocumentSource, config: RuntimeConfig
) -> tuple[list[TokenizedDocument], list[DocumentError]]:
    """Return the documents that have words, and errors for what could not be read."""
    documents = []
    errors = []
    word_count = 0
    tasks = batched(source.iter_lazy_documents(), _DOCUMENTS_PER_TASK, strict=False)
    with show_progress("Reading", source.count_documents(), config.progress) as advance:
        results = LocalExecutor(config.worker_count).map(_load_batch, None, tasks)
        for result in chain.from_iterable(results):
            if isinstance(result, DocumentError):
                errors.append(result)
            else:
                documents.append(result)
                if warning := result.document.extraction_warning:
                    errors.append(DocumentError(result.document.id, warning))
                word_count += result.tokens.word_count
                check_corpus_size(len(documents), word_count)
            advance(1)
    return documents, errors


def make_ids_unique(documents: list[TokenizedDocument]) -> list[TokenizedDocument]:
    """Append " (2)", " (3)" and so on to the repetitions of an id."""
    used_ids = {tokenized.document.id for tokenized in documents}
    last_suffixes: dict[str, int] = {}
    unique_documents = []
    for tokenized in documents:
        original_id = tokenized.document.id
        if original_id not in last_suffixes:
            last_suffixes[original_id] = 1
            unique_documents.append(tokenized)
            continue
        new_id = original_id
        while new_id in used_ids:
            last_suffixes[original_id] += 1
            new_id = f"{original_id} ({last_suffixes[original_id]})"
        used_ids.add(new_id)
        unique_documents.append(tokenized._replace(document=replace(tokenized.document, id=new_id)))
    return unique_documents


def create_no_documents_error(role: str, errors: Sequence[DocumentError]) -> RecrushError:
    """Return the error for an input without a usable document. `role` is "suspect" or "source"."""
    if not errors:
        return RecrushError(f"No {role} could be read: the input contains no documents.")
    reasons = "; ".join(map(str, errors[:_MAX_LISTED_ERROR_COUNT]))
    return RecrushError(f"No {role} could be read: {reasons}.")


def check_corpus_size(document_count: int, word_count: int) -> None:
    """Raise `RecrushError` if a corpus exceeds the size limits."""
    if document_count > MAX_DOCUMENT_COUNT or word_count > MAX_WORD_COUNT:
        raise RecrushError(
            f"A corpus is limited to {MAX_DOCUMENT_COUNT:,} documents and {MAX_WORD_COUNT:,} "
            f"words, got at least {document_count:,} and {word_count:,}. Pass fewer documents."
        )


def _load_batch(
    _context: None, lazy_documents: Sequence[LazyDocument]
) -> list[TokenizedDocument | DocumentError]:
    return [_load_document(lazy_document) for lazy_document in lazy_documents]


def _load_document(lazy_document: LazyDocument) -> TokenizedDocument | DocumentError:
    document = lazy_document() if callable(lazy_document) else lazy_document
    if isinstance(document, DocumentError):
        return document
    normalized = normalize_text(document.text)
    tokens = tokenize_text(normalized)
    if tokens.word_count == 0:
        return DocumentError(document.id, "has no text")
    return TokenizedDocument(document, tokens, detect_languages(normalized.text))
