"""Checks of a run's outputs that precede its work."""

from collections.abc import Collection, Hashable, Iterable, Sequence

from recrush.errors import RecrushError, join_truncated
from recrush.io import formats
from recrush.io.listing import MANIFEST_NAME, is_manifest, list_visible_files
from recrush.io.sources import is_shard_name, skip_auxiliary_files
from recrush.utils.filesystem import Location, LocationLike, is_stream

MAX_NAMED_FILES = 3


def check_output_conflicts(outputs: Iterable[LocationLike], inputs: Iterable[LocationLike]) -> None:
    """Raise if one of `outputs` would replace one of `inputs`, or another output."""
    descriptions = {
        _get_file_identity(location): f"the input {location}"
        for location in map(Location.parse, inputs)
    }
    for location in map(Location.parse, outputs):
        if is_stream(location):
            continue
        identity = _get_file_identity(location)
        if identity in descriptions:
            raise RecrushError(
                f"Writing {location} would replace {descriptions[identity]}. Choose another name."
            )
        descriptions[identity] = "another output"


def check_write_access(files: Iterable[Location], directories: Collection[Location]) -> None:
    """Raise if one of the outputs cannot be written. A directory stands for the files in it."""
    for directory in directories:
        (directory / MANIFEST_NAME).check_writable()
    for file in files:
        is_covered = any(file.is_relative_to(directory) for directory in directories)
        if not (is_covered or is_stream(file)):
            file.check_writable()


def check_shard_directory(
    directory: Location, outputs: Sequence[Location], inputs: Sequence[Location]
) -> None:
    """Raise if `directory` holds records that a reader would take for results of this run.

    Args:
        directory: A directory that receives shards and a manifest.
        outputs: All files that the run writes.
        inputs: All files that it reads.
    """
    listing = skip_auxiliary_files(list_visible_files(directory))
    manifest = directory / MANIFEST_NAME
    if manifest in listing.entries and not is_manifest(manifest):
        raise RecrushError(
            f"Writing to {directory} would replace {manifest}, which recrush did not write. "
            "Choose another directory."
        )
    # Plain text may be the user's notes, unless the shards are plain text too.
    output_formats = {formats.get_path_format(output.name) for output in outputs}
    record_files = [
        file
        for file in listing.entries
        if (file_format := formats.get_path_format(file.name))
        and (file_format in output_formats or is_shard_name(file.name))
    ]
    if record_files:
        check_no_stale_files(directory, record_files, [*outputs, *inputs])


def check_no_stale_files(
    directory: Location, files: Iterable[Location], run_files: Iterable[Location]
) -> None:
    """Raise if any of the existing `files` in `directory` is not one of `run_files`."""
    identities = set(map(_get_file_identity, run_files))
    stale_files = [file for file in files if _get_file_identity(file) not in identities]
    if not stale_files:
        return
    paths = [str(file.relative_to(directory)) for file in stale_files]
    names = join_truncated(paths, MAX_NAMED_FILES)
    raise RecrushError(
        f"{directory} holds files that this run would not replace, and that would be read as its "
        f"results: {names}. Move them, or choose another directory."
    )


def _get_file_identity(location: Location) -> Hashable:
    """Return a key that is equal for all links to one file."""
    path = location.local_path
    if path is not None and path.exists():
        status = path.stat()
        return status.st_dev, status.st_ino
    return location.resolve()
