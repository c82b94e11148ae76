"""What a filter run computes, what it writes, and where it executes."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from functools import partial

from recrush.calibration.calibrator import Calibration
from recrush.calibration.thresholds import SelectionRule
from recrush.data.dataset import ExtractorFactory
from recrush.data.extractors import TextExtractor
from recrush.data.input_options import InputOptions
from recrush.data.items import Items
from recrush.data.label_filter import LabelFilter
from recrush.data.training_data import KnownItems
from recrush.errors import RecrushError
from recrush.io.outputs import OutputPlan
from recrush.io.sources import FileSource
from recrush.pipeline.transaction import STANDARD_STREAM
from recrush.sieve.state import ScoringState, SieveState
from recrush.utils.filesystem import Location

FIND_COLUMNS = ("energy", "probability", "example", "source_file", "source_row")
ANOMALY_COLUMNS = ("energy", "known", "source_file", "source_row")


class FilterMode(Enum):
    """Where a run's energies come from, and how it selects records."""

    INFERENCE = auto()
    """A model scores new records, and drift is counted (`score`, `filter`, `report`)."""
    RETRIEVAL = auto()
    """A sieve ranks the corpus that it was just fitted on, lowest energy first (`find`)."""
    ANOMALY_DETECTION = auto()
    """The same, highest energy first (`anomalies`)."""
    SAVED_SCORES = auto()
    """The input contains the energies that an earlier run wrote (`cut`)."""


class RecordSubset(StrEnum):
    """Which records an output contains. The manifest stores the value."""

    KEPT = "kept"
    REJECTED = "rejected"
    ALL = "all"


@dataclass(frozen=True)
class OutputSpec:
    """One output of a run.

    Attributes:
        plan: The file that each source's records go to.
        subset: The records to write.
        columns: The score columns to add.
    """

    plan: OutputPlan
    subset: RecordSubset
    columns: tuple[str, ...] = ()


@dataclass(frozen=True)
class FilterConfig:
    """Everything that a worker needs to process a partition.

    Attributes:
        mode: Where the energies come from.
        state: The fitted model. Only `FilterMode.SAVED_SCORES` allows None.
        rule: Which records to keep.
        outputs: What to write.
        input_options: How to extract items from records.
        label_filter: The corpus rows that the sieve was fitted on as positives, or in anomaly
            detection as negatives.
        collect_report_data: Whether to fill `FilterResult.report_data`.
    """

    mode: FilterMode
    state: ScoringState | None
    rule: SelectionRule
    outputs: Sequence[OutputSpec]
    input_options: InputOptions
    label_filter: LabelFilter | None = None
    collect_report_data: bool = False

    @property
    def is_anomaly_detection(self) -> bool:
        """Whether the highest energies are kept, and come first."""
        return self.mode is FilterMode.ANOMALY_DETECTION

    @property
    def ranks_training_corpus(self) -> bool:
        """Whether the input is the sieve's own training corpus, and outputs are sorted."""
        return self.mode in (FilterMode.RETRIEVAL, FilterMode.ANOMALY_DETECTION)

    @property
    def scoring_state(self) -> ScoringState | None:
        """The model that computes the energies, or None if the input contains them."""
        return None if self.mode is FilterMode.SAVED_SCORES else self.state

    @property
    def calibration(self) -> Calibration | None:
        """The model's calibration, if there is a model."""
        return self.state.calibration if self.state else None

    @property
    def known_items(self) -> KnownItems | None:
        """The records that the user labeled, if the input is the training corpus."""
        if self.ranks_training_corpus and isinstance(self.state, SieveState):
            return self.state.known_items
        return None

    def create_extractor_factory(self) -> ExtractorFactory[Items] | None:
        """Return how to extract the items of each source, or None if the run needs no items."""
        if self.known_items:
            return self.known_items.spec.get_extractor_factory(self.input_options)
        if self.scoring_state:
            # A relative rule reads each image twice.
            return self.scoring_state.input_spec.get_extractor_factory(
                self.input_options, cache_images=self.rule.is_relative
            )
        targets = (target for output in self.outputs for target in output.plan.targets)
        if not any(target.format.is_plain_text for target in targets):
            return None
        model_fields = self.state.input_spec.fields if self.state else []
        return partial(
            TextExtractor.from_batch, self.input_options.get_field_selector(model_fields)
        )


@dataclass(frozen=True)
class ExecutionConfig:
    """Where a run executes.

    Attributes:
        worker_count: The number of workers. None uses all CPUs of the machine or the cluster.
        ray_address: `HOST:PORT`, "auto" or "local". None uses local processes.
        device: The device of Ray workers. Local workers use the model's.
        progress: Whether to show progress bars. None shows them only in a terminal.
    """

    worker_count: int | None = None
    ray_address: str | None = None
    device: str = "auto"
    progress: bool | None = None


def plan_outputs(
    sources: Sequence[FileSource],
    output: str,
    rejects: str | None = None,
    *,
    columns: tuple[str, ...] = (),
    link: bool = False,
) -> list[OutputSpec]:
    """Plan the output of the kept records, and that of the rejected ones if there is one.

    Args:
        sources: The inputs, which a directory output mirrors.
        output: A file, a directory, or "-" for stdout.
        rejects: The same, for the rejected records.
        columns: The score columns to add.
        link: Whether a directory gets links to image files, instead of copies.

    Raises:
        RecrushError: If both outputs are stdout, or a format cannot hold the records.
    """
    if output == rejects == STANDARD_STREAM:
        raise RecrushError("--output and --rejects cannot both be stdout.")
    create_plan = partial(
        OutputPlan.from_name, sources=sources, adds_columns=bool(columns), copy_images=True
    )
    outputs = [OutputSpec(create_plan(output, link=link), RecordSubset.KEPT, columns)]
    if rejects is not None:
        plan = create_plan(rejects, link=link and rejects.endswith("/"))
        outputs.append(OutputSpec(plan, RecordSubset.REJECTED, columns))
    return outputs


def list_output_locations(outputs: Sequence[OutputSpec]) -> list[Location]:
    """Return every file that `outputs` write, manifests included."""
    return [location for output in outputs for location in output.plan.get_locations()]
