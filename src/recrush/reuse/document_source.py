"""Where documents come from: files, directories, records, or texts in memory."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import NamedTuple, Self, TypeGuard

from recrush.data.aliases import FieldLike, ItemsLike
from recrush.data.dataset import RecordDataset
from recrush.data.extractors import TextExtractor
from recrush.data.input_options import InputOptions
from recrush.data.text_fields import TextFieldSelector
from recrush.errors import RecrushError
from recrush.io.batch import BadRecord, RecordBatch
from recrush.io.documents.dispatch import read_document
from recrush.io.documents.document import Document, DocumentError, check_character_count
from recrush.io.fields import convert_to_text, get_field_values, normalize_name
from recrush.io.formats import get_path_format
from recrush.io.listing import expand_name, list_directory
from recrush.io.read_options import ReadOptions
from recrush.io.readers.in_memory import LIST_SOURCE_NAME, TABLE_SOURCE_NAME, RecordSource
from recrush.io.sources import FileSource, find_sources
from recrush.serialization.storage import INDEX_FILE_NAME
from recrush.utils.filesystem import Location

# Normalized field names, by priority.
ID_FIELD_NAMES = ("id", "docid", "documentid", "name", "file", "filename", "path", "url", "title")

_MAX_FILE_NAME_BYTES = 255
_MAX_LISTED_FIELD_COUNT = 40
_WORD_LOCK_FILE_PREFIX = "~$"
_DEFAULT_READ_OPTIONS = ReadOptions()

type DocumentsLike = (
    str
    | PathLike[str]
    | Sequence[PathLike[str]]
    | Mapping[str, str | None]
    | ItemsLike
    | DocumentSource
)
# A callable reads its file when it is called, which can happen in a worker process.
type LazyDocument = Document | DocumentError | Callable[[], Document | DocumentError]


class DocumentFile(NamedTuple):
    """A local file, with the id that it gets if it is a single document."""

    id: str
    path: Path

    @property
    def contains_records(self) -> bool:
        """Whether the file is in a record format, with one document per record."""
        file_format = get_path_format(self.path.name)
        return file_format is not None and not file_format.is_plain_text


@dataclass(frozen=True)
class DocumentSource:
    """The files and records to read as documents.

    Attributes:
        files: Local files, each a single document or a file of records.
        record_sources: Records in memory, on stdin or on S3.
        text_fields: The fields that hold a record's text. If empty, they are inferred.
        id_field: The field that holds a record's id. If None, it is inferred.
        read_options: The options for reading `files`.
        datasets: The records that have been read so far, for the summary of a run.
    """

    files: Sequence[DocumentFile] = ()
    record_sources: Sequence[RecordSource] = ()
    text_fields: tuple[str, ...] = ()
    id_field: str | None = None
    read_options: ReadOptions = _DEFAULT_READ_OPTIONS
    datasets: list[RecordDataset] = dataclasses.field(default_factory=list, compare=False)

    @classmethod
    def from_items(
        cls, items: DocumentsLike, field: FieldLike = None, id_field: str | None = None
    ) -> DocumentSource:
        """Interpret a Python argument: paths, a dict of texts by id, or any kind of records."""
        if isinstance(items, DocumentSource):
            return items
        text_fields = InputOptions.from_arguments(field).fields
        if isinstance(items, str) and not is_valid_path(items):
            raise RecrushError(
                f"A single string is treated as a path, got {items[:40]!r}. "
                "Pass [text] for one text."
            )
        if isinstance(items, str | PathLike):
            return cls.from_names([fspath(items)], text_fields, id_field)
        if isinstance(items, list | tuple):
            names = [fspath(item) for item in items if isinstance(item, PathLike)]
            if len(names) == len(items):
                return cls.from_names(names, text_fields, id_field)
        if isinstance(items, Mapping) and all(
            isinstance(value, str | None) for value in items.values()
        ):
            items = [{"id": str(key), "text": text} for key, text in items.items()]
        if isinstance(items, RecordDataset) and _has_only_local_files(items.sources):
            # As for paths, a text file or a PDF in a directory is one document.
            names = [str(source.location) for source in items.sources]
            return cls.from_names(names, text_fields, id_field, items.sources[0].options)
        return cls((), RecordDataset.from_items(items).sources, text_fields, id_field)

    @classmethod
    def from_names(
        cls,
        names: Sequence[str],
        text_fields: Sequence[str] = (),
        id_field: str | None = None,
        read_options: ReadOptions = _DEFAULT_READ_OPTIONS,
    ) -> Self:
        """Expand files, directories and globs. "-" and S3 URLs are read as records.

        If the only name is a directory, file ids are paths relative to it.
        """
        id_fields = [id_field] if id_field else []
        read_options = replace(read_options, columns=(*text_fields, *id_fields, "text"))
        files: dict[Path, DocumentFile] = {}  # By real path, so that a file is read once.
        record_sources: list[RecordSource] = []
        for name in names:
            if name == "-" or Location.parse(name).is_remote:
                record_sources += find_sources([name], read_options)
                continue
            for file in _iter_files(name, use_relative_ids=len(names) == 1):
                files.setdefault(file.path.resolve(), file)
        return cls(list(files.values()), record_sources, tuple(text_fields), id_field, read_options)

    @property
    def paths(self) -> list[Path]:
        """The paths of the local files."""
        return [file.path for file in self.files]

    def count_documents(self) -> int | None:
        """Return the number of documents, or None if it is unknown until records are read."""
        if self.record_sources or any(file.contains_records for file in self.files):
            return None
        return len(self.files)

    def check_no_saved_model(self) -> None:
        """Raise `RecrushError` if the files include those of a saved index or model."""
        for file in self.files:
            if file.path.name == INDEX_FILE_NAME:
                raise RecrushError(
                    f"{file.path.parent} is a saved index or model, but is among the documents. "
                    "Pass an index as the only source."
                )

    def iter_lazy_documents(self) -> Iterator[LazyDocument]:
        """Yield records as documents, and each other file as a function that reads it."""
        yield from self._iter_record_documents(self.record_sources)
        for file in self.files:
            if file.contains_records:
                yield from self._iter_file_records(file)
            elif not file.path.name.startswith(_WORD_LOCK_FILE_PREFIX):
                yield partial(read_document, file.id, file.path, self.read_options.encoding)

    def _iter_file_records(self, file: DocumentFile) -> Iterator[Document | DocumentError]:
        """Yield the records of `file`. A failure raises only if there is no other file."""
        try:
            yield from self._iter_record_documents(find_sources([file.path], self.read_options))
        except (RecrushError, OSError) as error:
            if len(self.files) == 1:
                raise
            yield DocumentError(file.id, f"cannot be read: {error}".rstrip("."))

    def _iter_record_documents(
        self, sources: Sequence[RecordSource]
    ) -> Iterator[Document | DocumentError]:
        selector = TextFieldSelector(self.text_fields, excluded_field=self.id_field)
        bad_records: list[BadRecord] = []
        dataset = RecordDataset(sources, on_bad_record=bad_records.append)
        self.datasets.append(dataset)
        extractor_factory = partial(TextExtractor.from_batch, selector)
        for partition, batch, texts in dataset.read_partitions(extractor_factory):
            if texts is not None and isinstance(partition.extractor, TextExtractor):
                ids = self._read_ids(batch, partition.extractor.paths)
                yield from map(_create_document, ids, texts.texts, strict=True)
            for record in bad_records:
                yield DocumentError(f"{record.source_name}, {record.position}", record.reason)
            bad_records.clear()

    def _read_ids(self, batch: RecordBatch, text_fields: Sequence[str]) -> list[str]:
        """Return each record's id. The default is its index in memory, or its file and line."""
        id_field = self._select_id_field(batch, text_fields)
        values = [None] * len(batch) if id_field is None else get_field_values(batch, id_field)
        is_in_memory = batch.source_name in (LIST_SOURCE_NAME, TABLE_SOURCE_NAME)
        ids = []
        for value, row_number in zip(values, batch.row_numbers, strict=True):
            default = str(row_number - 1) if is_in_memory else f"{batch.source_name}:{row_number}"
            ids.append(convert_to_text(value).strip() or default)
        return ids

    def _select_id_field(self, batch: RecordBatch, text_fields: Sequence[str]) -> str | None:
        names = [name for name in batch.get_column_names() if name not in text_fields]
        for candidate in [self.id_field] if self.id_field else ID_FIELD_NAMES:
            for name in names:
                if normalize_name(name) == normalize_name(candidate):
                    return name
        if self.id_field:
            raise RecrushError(
                f"{batch.source_name} has no field {self.id_field!r} to use as the id. "
                f"Its other fields are: {', '.join(names[:_MAX_LISTED_FIELD_COUNT])}."
            )
        return None


def is_valid_path(text: str) -> bool:
    """Return whether `text` can be a path: it has one line and no overlong component."""
    if "\n" in text:
        return False
    return all(len(part.encode()) <= _MAX_FILE_NAME_BYTES for part in Path(text).parts)


def _iter_files(name: str, *, use_relative_ids: bool) -> Iterator[DocumentFile]:
    for match in expand_name(name).entries:
        path = Path(match.pure_path)
        if not path.is_dir():
            yield DocumentFile(path.as_posix(), path)
            continue
        for file_path in (Path(file.pure_path) for file in list_directory(match).entries):
            id_path = file_path.relative_to(path) if use_relative_ids else file_path
            yield DocumentFile(id_path.as_posix(), file_path)


def _create_document(document_id: str, text: str) -> Document | DocumentError:
    try:
        check_character_count(len(text))
    except ValueError as error:
        return DocumentError(document_id, str(error))
    return Document(document_id, text)


def _has_only_local_files(sources: Sequence[RecordSource]) -> TypeGuard[Sequence[FileSource]]:
    """Return whether `sources` are local, and all are read in the format that their names give."""
    return bool(sources) and all(
        isinstance(source, FileSource)
        and not (source.pipe or source.location.is_remote or source.options.format)
        for source in sources
    )
