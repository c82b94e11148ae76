"""Loading the model that a command names."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NoReturn

from recrush.errors import RecrushError

if TYPE_CHECKING:
    from recrush import Router, Sieve
    from recrush.data.input_options import InputOptions
    from recrush.pipeline.manifest import ModelReference
    from recrush.sieve.state import ScoringState

# Keyed by class name, since importing all the classes is slow.
_USAGE_HINTS = {
    "Sieve": "is a sieve. Use recrush score or filter",
    "Router": "is a router. Use recrush score or filter",
    "Autoencoder": "is an autoencoder. Use recrush ae, or --encoder",
    "Ranker": "is a ranker. Use recrush rank score or rank reply",
    "ReuseIndex": "is an index of sources. Use recrush reuse",
    "Paraphrase": "is a paraphrase classifier. Use recrush paraphrase score",
}


def load_model[Estimator](name: str, expected_type: type[Estimator], device: str) -> Estimator:
    """Load the model at `name`: a directory, or an `s3://` or `hf://` URL.

    Raises:
        RecrushError: If it is not an `expected_type`. The message names the command to use.
    """
    from recrush.base import load_estimator

    estimator = load_estimator(name, device=device)
    if not isinstance(estimator, expected_type):
        _raise_wrong_type(name, estimator)
    return estimator


@dataclass(frozen=True)
class LoadedScoringModel:
    """A sieve or a router, with its fitted state and its path and checksum."""

    estimator: Sieve | Router
    state: ScoringState
    reference: ModelReference

    @property
    def is_router(self) -> bool:
        """Whether the model assigns classes."""
        return "label" in self.state.SCORE_COLUMNS

    def get_header_hints(self, input_options: InputOptions) -> tuple[str, ...]:
        """Return the column names that an input's header row probably contains."""
        return input_options.named_columns or tuple(self.estimator.columns_)


def load_scoring_model(name: str, device: str) -> LoadedScoringModel:
    """Load a sieve or a router, as `load_model` does."""
    from recrush.base import get_fitted_state, load_estimator
    from recrush.pipeline.manifest import ModelReference
    from recrush.serialization import storage
    from recrush.sieve.state import ScoringState

    directory = storage.locate_model(name)
    reference = ModelReference(name, storage.read_index(directory).checksum)
    estimator = load_estimator(directory, device=device)
    state = get_fitted_state(estimator)
    if not isinstance(state, ScoringState):
        _raise_wrong_type(name, estimator)
    return LoadedScoringModel(estimator, state, reference)


def _raise_wrong_type(name: str, estimator: object) -> NoReturn:
    raise RecrushError(f"{name} {_USAGE_HINTS[type(estimator).__name__]}.")
