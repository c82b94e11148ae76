"""The paper's convolutional networks: two-dimensional for images, one-dimensional for texts."""

import torch
from torch import Tensor, nn

from recrush.errors import RecrushError
from recrush.nn.notation import parse_notation
from recrush.nn.reconstruction import ReconstructionNetwork

IMAGE_NETWORK_NOTATION = "(32)3c1s-(32)3c1s-(64)3c2s-(64)3c2s-(32)3c1s-512f-1024f"
TEXT_NETWORK_NOTATION = "(128)7c1s-(128)7c1s-(128)3c1s-(128)3c1s-(128)3c1s-2048f-4000f"
DROPOUT = 0.3
MAX_PARAMETER_COUNT = 250_000_000
MAX_ACTIVATION_COUNT = 20_000_000  # per item


class LayeredNetwork(ReconstructionNetwork, tag="network.layered"):
    """A network that is defined by the paper's layer notation.

    `shape` is that of one item: (channel, height, width) or (word, embedding). Convolutions are
    padded. The last layer is linear, because the inputs have negative values.
    """

    def __init__(self, notation: str, shape: list[int]) -> None:
        """Create the layers, or raise `RecrushError` if they exceed a size limit."""
        super().__init__(notation=notation, shape=list(shape))
        _validate_size(notation, shape)
        self.layers, _ = _build_layers(notation, shape)

    def compute_outputs(self, batch: Tensor) -> Tensor:
        """Return the outputs of the last layer, shape (batch, units)."""
        if batch.ndim == 3:
            batch = batch[:, None].permute(0, 3, 1, 2)  # (batch, embedding, 1, word)
        # Convolutions are twice as fast in channels-last format. That format is ambiguous for a
        # one-channel input, so the conversion follows the first layer.
        features = self.layers[0](batch)
        if features.ndim == 4:
            features = features.contiguous(memory_format=torch.channels_last)
        return self.layers[1:](features)

    def reconstruct(self, batch: Tensor) -> Tensor:
        """Return the outputs in the shape of `batch`."""
        return self.compute_outputs(batch).view(batch.shape)


def _validate_size(notation: str, shape: list[int]) -> None:
    with torch.device("meta"):  # allocates no memory
        layers, activation_count = _build_layers(notation, shape)
    parameter_count = sum(parameter.numel() for parameter in layers.parameters())
    if parameter_count > MAX_PARAMETER_COUNT or activation_count > MAX_ACTIVATION_COUNT:
        raise RecrushError(
            f"network={notation!r:.60} has {parameter_count:,} parameters and "
            f"{activation_count:,} activations per item, which is over the limit of "
            f"{MAX_PARAMETER_COUNT:,} parameters or {MAX_ACTIVATION_COUNT:,} activations. "
            "Use fewer channels or larger strides."
        )


def _build_layers(notation: str, shape: list[int]) -> tuple[nn.Sequential, int]:
    """Return the layers, and the number of outputs of all convolutions for one item."""
    specs = parse_notation(notation)
    is_image = len(shape) == 3
    if is_image:
        channels, height, width = shape
    else:
        width, channels = shape
        height = 1
    layers: list[nn.Module] = []
    activation_count = 0
    for out_channels, kernel_width, stride in specs.convolutions:
        kernel_height = kernel_width if is_image else 1
        convolution = nn.Conv2d(
            channels,
            out_channels,
            kernel_size=(kernel_height, kernel_width),
            stride=stride,
            padding=(kernel_height // 2, kernel_width // 2),
            bias=False,
        )
        _initialize_weight(convolution)
        layers += [convolution, nn.BatchNorm2d(out_channels), nn.ReLU(inplace=True)]
        channels = out_channels
        height = (height - kernel_height % 2) // stride + 1
        width = (width - kernel_width % 2) // stride + 1
        activation_count += channels * height * width

    layers += [nn.Flatten(), nn.Dropout(DROPOUT)]
    feature_size = channels * height * width
    *hidden_sizes, output_size = specs.dense_sizes
    for hidden_size in hidden_sizes:
        dense = nn.Linear(feature_size, hidden_size)
        _initialize_weight(dense)
        layers += [dense, nn.ReLU(inplace=True)]
        feature_size = hidden_size
    layers.append(nn.Linear(feature_size, output_size))
    return nn.Sequential(*layers), activation_count


def _initialize_weight(layer: nn.Conv2d | nn.Linear) -> None:
    if not layer.weight.is_meta:  # `normal_` on the meta device imports PyTorch's compiler
        nn.init.kaiming_normal_(layer.weight)
