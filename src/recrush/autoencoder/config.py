"""The kinds of autoencoder, and validation of the arguments that define an architecture."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from numbers import Real
from os import PathLike
from typing import cast

from recrush.errors import RecrushError
from recrush.nn.autoencoders.base import AutoencoderModule
from recrush.nn.autoencoders.registry import AUTOENCODER_CLASSES
from recrush.nn.collators.token_ids import TOKENIZERS
from recrush.utils.validation import validate_integer

type SettingValue = bool | int | float | str

AUTOENCODER_KINDS = list(dict.fromkeys(name.partition("/")[0] for name in AUTOENCODER_CLASSES))
# Settings that configure the collator and not the network, with the type of each.
COLLATOR_SETTING_TYPES: dict[str, type] = {"words": int, "length": int, "side": int, "tokens": str}

DEFAULT_INTEGER_RANGE = (1, 8192)
INTEGER_RANGES = {"words": (3, 200_000), "side": (2, 128), "layers": (1, 48)}
DEFAULT_FLOAT_RANGE = (0.0, 1e4)
PROBABILITY_RANGE = (0.0, 0.99)
FLOAT_RANGES = {
    "temperature": (1e-3, 1e4),
    "noise": PROBABILITY_RANGE,
    "dropout": PROBABILITY_RANGE,
    "word_dropout": PROBABILITY_RANGE,
    "activity": PROBABILITY_RANGE,
}


class InputType(StrEnum):
    """What a network reads. It follows the kind in a key of `AUTOENCODER_CLASSES`."""

    FLAT = "flat"
    WORDS = "words"
    PRETRAINED = "pretrained"
    TREES = "trees"
    PAIRS = "pairs"


@dataclass(frozen=True)
class AutoencoderConfig:
    """A validated architecture. See `Autoencoder` for the meaning of each field."""

    kind: str
    dimensions: int | None = None
    vectors: str | PathLike[str] | None = None
    encoder: str | PathLike[str] | None = None
    settings: Mapping[str, SettingValue] = field(default_factory=dict)

    def __post_init__(self) -> None:
        """Raise `RecrushError` if a field is invalid, whatever the training items are."""
        if self.kind not in AUTOENCODER_KINDS:
            raise RecrushError(
                f"Unknown kind {self.kind!r}. Choose from: {', '.join(AUTOENCODER_KINDS)}."
            )
        if self.encoder and (self.vectors or not self.supports_input(InputType.PRETRAINED)):
            raise RecrushError(
                "encoder= requires kind='tsdae' and no vectors=, "
                f"got kind={self.kind!r} and vectors={self.vectors!r}."
            )
        if self.dimensions is not None:
            _validate_setting("dimensions", self.dimensions, int)
        setting_types = dict(COLLATOR_SETTING_TYPES)
        for module_class in get_module_classes(self.kind).values():
            setting_types |= get_setting_types(module_class)
        for name, value in self.settings.items():
            if name not in setting_types:
                raise RecrushError(
                    f"kind={self.kind!r} has no setting {name!r}. "
                    f"Choose from: {', '.join(setting_types)}."
                )
            _validate_setting(name, value, setting_types[name])

    @property
    def is_text_only(self) -> bool:
        """Whether the kind has no network for vectors, tables and images."""
        return not self.supports_input(InputType.FLAT)

    @property
    def is_bilingual(self) -> bool:
        """Whether the kind trains on pairs of translations."""
        return self.supports_input(InputType.PAIRS)

    @property
    def predicts_context(self) -> bool:
        """Whether the kind predicts the adjacent sentences instead of its input (skip-thought)."""
        module_classes = get_module_classes(self.kind).values()
        return not any(module_class.RECONSTRUCTS_INPUT for module_class in module_classes)

    def supports_input(self, input_type: InputType) -> bool:
        """Return whether the kind has a network for `input_type`."""
        return input_type in get_module_classes(self.kind)

    def get_integer_setting(self, name: str, default: int) -> int:
        """Return the integer setting `name`, or `default` if it was not given."""
        return int(cast("int", self.settings.get(name, default)))


def get_module_classes(kind: str) -> dict[str, type[AutoencoderModule]]:
    """Return the network classes of `kind`, keyed by the values of `InputType`."""
    return {
        name.partition("/")[2]: module_class
        for name, module_class in AUTOENCODER_CLASSES.items()
        if name.startswith(f"{kind}/")
    }


def filter_kinds(predicate: Callable[[type[AutoencoderModule]], bool]) -> list[str]:
    """Return the kinds that have at least one network class for which `predicate` holds."""
    return [
        kind for kind in AUTOENCODER_KINDS if any(map(predicate, get_module_classes(kind).values()))
    ]


def get_setting_types(module_class: Callable[..., AutoencoderModule]) -> dict[str, type]:
    """Return a network's settings, which are its keyword-only parameters, with their types."""
    return {
        parameter.name: type(parameter.default)
        for parameter in inspect.signature(module_class).parameters.values()
        if parameter.kind is parameter.KEYWORD_ONLY
    }


def _validate_setting(name: str, value: object, setting_type: type) -> None:
    if setting_type is str:
        if value not in TOKENIZERS:
            raise RecrushError(f"{name} must be one of {', '.join(TOKENIZERS)}, got {value!r}.")
    elif setting_type is bool:
        if not isinstance(value, bool):
            raise RecrushError(f"{name} must be true or false, got {value!r}.")
    elif setting_type is int:
        minimum, maximum = INTEGER_RANGES.get(name, DEFAULT_INTEGER_RANGE)
        validate_integer(name, value, minimum=minimum, maximum=maximum)
    else:
        low, high = FLOAT_RANGES.get(name, DEFAULT_FLOAT_RANGE)
        if not (isinstance(value, Real) and low <= float(value) <= high):
            raise RecrushError(f"{name} must be a number from {low:g} to {high:g}, got {value!r}.")
