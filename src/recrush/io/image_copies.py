"""Copying or linking of selected image files into a directory. No input is moved or deleted."""

import os
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from recrush.errors import RecrushError
from recrush.io.sources import FileSource, is_image_name
from recrush.utils.atomic import AtomicWriter
from recrush.utils.filesystem import Location, to_absolute_path


@dataclass(frozen=True)
class ImageCopier:
    """Copies image files to `output_directory`, keeping their paths relative to `input_root`.

    Attributes:
        output_directory: The directory that receives the files.
        input_root: The absolute path of the deepest directory that contains all inputs.
        link: Whether to create symbolic links in place of copies.
    """

    output_directory: Path
    input_root: Path
    link: bool

    @classmethod
    def from_sources(
        cls, output_directory: Location, sources: Sequence[FileSource], *, link: bool
    ) -> Self | None:
        """Check `output_directory` and return a copier, or None if no source holds images."""
        image_roots = [
            source.location.to_absolute().pure_path
            for source in sources
            if source.format.holds_images
        ]
        if not image_roots:
            return None
        directory = output_directory.local_path
        if directory is None:
            raise RecrushError(
                f"Cannot copy images to {output_directory}. Choose a local directory, or write "
                "a list of the images to S3."
            )
        for source in sources:
            input_path = Path(source.name)
            if input_path.is_dir() and directory.resolve().is_relative_to(input_path.resolve()):
                raise RecrushError(
                    f"{directory} lies in the input {source.name}. Choose another directory."
                )
        existing_image = next(filter(is_image_name, directory.rglob("*")), None)
        if existing_image:
            raise RecrushError(
                f"{directory} already holds images, such as {existing_image.name}, which would "
                "mix with the output. Choose a new directory."
            )
        return cls(directory, Path(os.path.commonpath(image_roots)), link)

    def copy_files(self, files: Iterable[str], atomic_writer: AtomicWriter) -> None:
        """Stage a copy of, or a link to, each of `files`."""
        for file in files:
            input_path = to_absolute_path(Path(file))
            output_path = self.output_directory / input_path.relative_to(self.input_root)
            temporary_path = atomic_writer.stage_file(output_path)
            if self.link:
                temporary_path.unlink()
                temporary_path.symlink_to(input_path)
            else:
                shutil.copy2(input_path, temporary_path)
