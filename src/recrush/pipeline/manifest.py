"""The manifest of a directory output, whose presence marks a finished run."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from recrush.io.sources import FileSource
from recrush.pipeline.config import OutputSpec
from recrush.pipeline.results import FilterResult
from recrush.sieve.state import PrevalenceEstimate
from recrush.utils.atomic import AtomicWriter


@dataclass(frozen=True)
class ModelReference:
    """The path and checksum of the saved model that a run uses."""

    path: str
    checksum: str

    def to_record(self) -> dict[str, str]:
        """Return the manifest's `model` object."""
        return {"path": self.path, "checksum": self.checksum}


def write_manifest(
    output: OutputSpec,
    sources: Sequence[FileSource],
    result: FilterResult,
    model_reference: ModelReference | None,
    prevalence: PrevalenceEstimate | None,
    atomic_writer: AtomicWriter,
) -> None:
    """Stage the manifest of `output`, if it is a directory."""
    location = output.plan.manifest_location
    if location is None:
        return
    from importlib.metadata import version

    shards = zip(sources, output.plan.targets, result.source_counts, strict=True)
    manifest = {
        "recrush": version("recrush"),
        "holds": output.subset.value,
        "model": model_reference.to_record() if model_reference else None,
        "cut": result.cut.to_record(),
        "prevalence": prevalence.to_record() if prevalence else None,
        "counts": result.total_counts.to_record(),
        "skipped_rows": result.total_counts.skipped_by_reason,
        "skipped_files": [
            {"path": file.name, "reason": file.reason}
            for source in sources
            for file in source.skipped_files
        ],
        "shards": [
            {
                "input": source.name,
                "output": str(target.location),
                **counts.to_record(),
                "skipped_rows": counts.skipped_by_reason,
            }
            for source, target, counts in shards
        ],
    }
    atomic_writer.stage_file(location).write_text(json.dumps(manifest, indent=2) + "\n")
