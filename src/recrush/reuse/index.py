"""A reusable index of source documents."""

from os import PathLike
from typing import ClassVar, Self

from recrush.base import BaseEstimator, get_fitted_state, is_fitted, load_estimator
from recrush.data.aliases import FieldLike
from recrush.errors import RecrushError
from recrush.io.documents.document import DocumentError
from recrush.reuse.config import CacheLike, RuntimeConfig
from recrush.reuse.document_source import DocumentsLike, DocumentSource, is_valid_path
from recrush.reuse.embeddings import EncoderLike, SentenceEmbedder, load_encoder
from recrush.reuse.index_state import ReuseIndexState
from recrush.reuse.loading import create_no_documents_error, load_documents
from recrush.serialization.storage import contains_model


class ReuseIndex(BaseEstimator[ReuseIndexState], tag="reuse_index"):
    """An index of sources for `find_reuse`, which can be saved, loaded and extended.

    It contains the full text of its sources, their inverted index, their sentence vectors and its
    encoder.

    Args:
        encoder: The hub name or directory of a sentence encoder, or a fitted `Autoencoder` of
            texts or its directory. None uses the mean of static token embeddings. The first call
            of `add` fixes the encoder.
        cache: The directory that caches a pretrained encoder's vectors. True selects
            `recrush/vectors` in the user's cache directory, and False disables the cache.
        workers: The number of processes that read documents.
        device: Where the encoder runs: "auto", "cpu", "cuda" or "cuda:N".
        progress: Whether to show progress bars. None shows them only in a terminal.

    Examples:
        >>> from recrush import find_reuse
        >>> passage = "The old lighthouse keeper climbed the stairs every evening."
        >>> index = ReuseIndex().add({"story": passage})
        >>> [match.source for match in find_reuse([passage], index, min_words=5)]
        ['story']
    """

    _NOT_FITTED_HINT: ClassVar[str] = "Call add first."

    def __init__(
        self,
        encoder: EncoderLike = None,
        *,
        cache: CacheLike = True,
        workers: int = 1,
        device: str = "auto",
        progress: bool | None = None,
    ) -> None:
        """Store the arguments. The index is empty until `add` is called."""
        self.encoder = encoder
        self.cache = cache
        self.workers = workers
        self.device = device
        self.progress = progress

    def add(
        self, sources: DocumentsLike, *, field: FieldLike = None, id: str | None = None
    ) -> Self:
        """Read more sources into the index.

        A file that is already indexed is replaced by its current content. Any other document whose
        id is in use gets a suffix such as " (2)", unless its text is the same too. Sources that
        cannot be read are skipped, and appear in the `problems` of later searches.

        Args:
            sources: A file, directory or glob, a list of `Path` objects, a dict of texts by id, a
                list of texts, or a table of records.
            field: For records, the field or fields of the text. By default it is inferred.
            id: For records, the field of the id. By default it is a field such as `id` or `name`.

        Returns:
            This index. If the call fails, the index is unchanged.

        Raises:
            RecrushError: If the index is empty and no source can be read, or if it would exceed
                200,000 documents or 200 million words.

        Examples:
            >>> index = ReuseIndex().add({"first": "The river is frozen in winter."})
            >>> print(index.add({"second": "The taxes will rise again next year."}))
            Index of 2 documents and 13 words. Languages: en.
        """
        config = RuntimeConfig.from_arguments(
            cache=self.cache, workers=self.workers, device=self.device, progress=self.progress
        )
        documents, errors = load_documents(DocumentSource.from_items(sources, field, id), config)
        if self._state is not None:
            state = self._state.add_documents(documents, errors, config)
        elif documents:
            embedder = SentenceEmbedder.from_argument(self.encoder, config)
            state = ReuseIndexState.from_documents(documents, errors, embedder)
        else:
            raise create_no_documents_error("source", errors)
        self._state = state
        return self

    def _summarize(self) -> str:
        state = get_fitted_state(self)
        corpus = state.corpus
        languages = sorted({code for codes in corpus.languages for code in codes})
        noun = "document" if len(corpus) == 1 else "documents"
        summary = (
            f"Index of {len(corpus):,} {noun} and {corpus.tokens.word_count:,} words. "
            f"Languages: {', '.join(languages) or 'unknown'}."
        )
        if state.sentence_encoder is not None:
            summary += f" Encoder: {state.sentence_encoder.name}."
        elif state.default_embedder is None:
            summary += " Built without the embedding table."
        return summary

    def _move_to_device(self, device: str) -> None:
        encoder = get_fitted_state(self).sentence_encoder
        if encoder is not None:
            encoder.to(device)

    def _get_saved_fields(self) -> dict[str, object]:
        return {"state": get_fitted_state(self)}

    @classmethod
    def _from_saved_fields(cls, *, state: ReuseIndexState) -> Self:
        index = cls()
        index._state = state
        return index


def list_index_errors(index: ReuseIndex) -> list[DocumentError]:
    """Return the sources that `index` could not read in full. An empty index has none."""
    return get_fitted_state(index).errors if is_fitted(index) else []


def find_saved_index(path: str | PathLike[str], device: str) -> ReuseIndex | None:
    """Load the index that is saved at `path`, or return None if no model is saved there.

    Raises:
        RecrushError: If `path` contains another kind of model.
    """
    if isinstance(path, str) and not is_valid_path(path):
        return None
    if not contains_model(path):
        return None
    model = load_estimator(path, device=device)
    if not isinstance(model, ReuseIndex):
        raise RecrushError(
            f"{path} contains a model of the type {type(model).__name__}, not an index of sources. "
            "Create one with `recrush reuse index`."
        )
    return model


def open_or_create_index(
    path: str | PathLike[str], encoder: EncoderLike, device: str
) -> ReuseIndex:
    """Return the index that is saved at `path`, or an empty one with `encoder` if there is none.

    Raises:
        RecrushError: If `encoder` is neither None nor the encoder of the saved index.
    """
    index = find_saved_index(path, device)
    if index is None:
        return ReuseIndex(encoder, device=device)
    requested_encoder = load_encoder(encoder, device)
    saved_encoder = get_fitted_state(index).sentence_encoder
    if requested_encoder is not None and (
        saved_encoder is None or saved_encoder.name != requested_encoder.name
    ):
        raise RecrushError(
            f"The index {path} was built with another encoder than {requested_encoder.name}. "
            "Omit --encoder, or create a new index."
        )
    return index
