"""A parser for the paper's layer notation, such as (32)3c1s-(64)3c2s-512f-1024f."""

import re
from typing import NamedTuple

from recrush.errors import RecrushError

MAX_LAYER_COUNT = 64
MAX_KERNEL_SIZE = 99
_INTEGER = r"([1-9][0-9]{0,6})"
_CONVOLUTION_PATTERN = re.compile(rf"\({_INTEGER}\){_INTEGER}c{_INTEGER}s")
_DENSE_PATTERN = re.compile(rf"{_INTEGER}f")
_DASH_PATTERN = re.compile("[-‐‑–—−]")


class ConvolutionSpec(NamedTuple):
    """The hyperparameters of one convolutional layer."""

    channel_count: int
    kernel_size: int
    stride: int


class LayerSpecs(NamedTuple):
    """Convolutions followed by dense layers, the last of which outputs the reconstruction."""

    convolutions: list[ConvolutionSpec]
    dense_sizes: list[int]


def parse_notation(notation: str) -> LayerSpecs:
    """Parse `notation`, ignoring case, spaces and dash variants, as in text copied from a PDF.

    Raises:
        RecrushError: If `notation` is malformed or exceeds a limit.
    """
    normalized = "".join(notation.lower().split())
    layers = _DASH_PATTERN.split(normalized, maxsplit=MAX_LAYER_COUNT)
    if len(layers) > MAX_LAYER_COUNT:
        raise RecrushError(
            f"network={notation!r:.60} is over the limit of {MAX_LAYER_COUNT} layers. "
            "Use fewer layers."
        )
    convolutions = []
    dense_sizes = []
    for layer in layers:
        if dense_match := _DENSE_PATTERN.fullmatch(layer):
            dense_sizes.append(int(dense_match[1]))
            continue
        convolution = _parse_convolution(layer)
        if dense_sizes:
            raise RecrushError(
                f"The convolution {layer} in network comes after a dense layer. Move it before "
                "the dense layers."
            )
        if convolution.kernel_size > MAX_KERNEL_SIZE:
            raise RecrushError(
                f"The kernel size of the layer {layer} in network is over the limit of "
                f"{MAX_KERNEL_SIZE}. Use a smaller kernel."
            )
        convolutions.append(convolution)
    if not dense_sizes:
        raise RecrushError(
            f"network={notation!r:.60} must end in a dense layer of the input's size, such as "
            "1024f."
        )
    return LayerSpecs(convolutions, dense_sizes)


def _parse_convolution(layer: str) -> ConvolutionSpec:
    match = _CONVOLUTION_PATTERN.fullmatch(layer)
    if match is None:
        raise RecrushError(
            f"Cannot parse the layer {layer[:40]!r} in network. Write (32)3c1s for a convolution "
            "with 32 channels, kernel size 3 and stride 1, and 512f for a dense layer. Separate "
            "layers with dashes."
        )
    return ConvolutionSpec(*map(int, match.groups()))
