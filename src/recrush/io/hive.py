"""The `key=value` directories of a Hive-partitioned dataset, as `pyarrow.dataset` reads them."""

from collections.abc import Sequence
from pathlib import PurePath

from recrush.errors import RecrushError, get_first_line
from recrush.utils.lazy_imports import pa

type PartitionColumns = tuple[tuple[str, pa.Scalar], ...]

_NULL_SUFFIX = "=__HIVE_DEFAULT_PARTITION__"


def parse_partitions(relative_paths: Sequence[PurePath]) -> list[PartitionColumns]:
    """Return the partition columns of each file. All files get the same keys and types.

    Raises:
        RecrushError: If a directory's name is not valid UTF-8.
    """
    segments = {part for path in relative_paths for part in path.parent.parts if "=" in part}
    if not segments:
        return [()] * len(relative_paths)
    from pyarrow import dataset, fs

    paths = [path.as_posix() for path in relative_paths]
    # pyarrow cannot infer the type of a key that is always null. An extra path makes it a string.
    typed_keys = {part.partition("=")[0] for part in segments if not part.endswith(_NULL_SUFFIX)}
    null_keys = {part.partition("=")[0] for part in segments} - typed_keys
    extra_paths = [f"{key}=text/file" for key in sorted(null_keys)]
    options = dataset.FileSystemFactoryOptions(partitioning=dataset.HivePartitioning.discover())
    try:
        factory = dataset.FileSystemDatasetFactory(
            fs.LocalFileSystem(), paths + extra_paths, dataset.IpcFileFormat(), options
        )
        schema = factory.inspect(fragments=0)  # No file is opened.
        partitioning = dataset.HivePartitioning(schema)
        rows = [dataset.get_partition_keys(partitioning.parse(path)) for path in paths]
    except (pa.ArrowInvalid, UnicodeError) as error:
        raise RecrushError(
            f"Cannot read the partition directories, such as {min(segments)!r}. "
            f"{get_first_line(error)}"
        ) from error
    fields = [field for field in schema if field.name]
    return [
        tuple((field.name, pa.scalar(row.get(field.name), field.type)) for field in fields)
        for row in rows
    ]
