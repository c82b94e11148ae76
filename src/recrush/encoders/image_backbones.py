"""Pretrained vision models, each with its preprocessing and its pooling."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from recrush.data.image_embedding import SCRATCH_ENCODER
from recrush.encoders import hub
from recrush.encoders.source import EncoderSource
from recrush.errors import RecrushError
from recrush.io.images import decode_image, decode_rgb_image
from recrush.training.devices import has_fast_bfloat16

if TYPE_CHECKING:
    from PIL.Image import Image

MODEL_ALIASES = {"default": "facebook/dinov2-small", "fast": "microsoft/resnet-18"}
# These architectures accept any input size. Their squares have PRETRAINED_IMAGE_SIZE.
VARIABLE_SIZE_MODEL_TYPES = (
    "dinov2",
    "dinov2_with_registers",
    "resnet",
    "convnext",
    "convnextv2",
    "regnet",
)
PRETRAINED_IMAGE_SIZE = 168
DEFAULT_FIXED_IMAGE_SIZE = 224
MIN_PROCESSOR_INPUT_SIZE = 448
MAX_ASPECT_RATIO = 8  # A processor scales the shorter side, so a thin image would fill the memory.
_PROBE_SHAPES = ((48, 64, 3), (64, 32, 3))
_CLASS_TOKEN_NAMES = ("cls_token", "class_embedding")


class Backbone(ABC):
    """A pretrained vision model.

    Attributes:
        image_size: The nominal width and height of its input.
        preprocessing: "square" for whole images at `image_size`, or "processor".
    """

    image_size: int
    preprocessing: Literal["square", "processor"] = "square"

    def __init__(self, model: Any) -> None:
        """Wrap a `transformers` model."""
        self._model = model.eval()
        self._dtype: torch.dtype | None = None

    @abstractmethod
    def decode(self, content: bytes | Image) -> np.ndarray:
        """Return the pixels that `embed` takes, shape (height, width, RGB)."""

    @abstractmethod
    def _compute_vectors(self, images: Sequence[np.ndarray], device: torch.device) -> Tensor:
        """Return the pooled output, shape (image, dimension)."""

    def embed(self, images: Sequence[np.ndarray], device: torch.device) -> Tensor:
        """Return unit embeddings. The first batch fixes the device and the precision."""
        if self._dtype is None:
            self._dtype = torch.bfloat16 if has_fast_bfloat16(device) else torch.float32
            self._model.to(device, self._dtype).to(memory_format=torch.channels_last)
        return functional.normalize(self._compute_vectors(images, device))

    def compute_checksum(self) -> str:
        """Return the checksum of the parameters, except a pooler's, which may be random."""
        model = getattr(self._model, "vision_model", self._model)
        parameters = model.named_parameters()
        return hub.compute_checksum(
            parameter
            for name, parameter in parameters
            if parameter.requires_grad and not name.startswith("pooler.")
        )


class SquareBackbone(Backbone):
    """Takes whole images as squares, and returns the first token or the pooled feature map.

    That suits the models of `MODEL_ALIASES`, which were measured with it. Format 1 used it for all.
    """

    def __init__(self, model: Any, source: EncoderSource) -> None:
        """Wrap `model`, with the pixel statistics of `source`."""
        super().__init__(getattr(model, "vision_model", model))
        self.image_size = _get_square_size(self._model.config)
        self._pixel_mean, self._pixel_std = _load_pixel_statistics(source)

    def decode(self, content: bytes | Image) -> np.ndarray:
        """Return a square of `image_size` pixels."""
        return decode_image(content, self.image_size)

    def _compute_vectors(self, images: Sequence[np.ndarray], device: torch.device) -> Tensor:
        batch = _normalize_squares(images, self._pixel_mean, self._pixel_std, device)
        output = self._model(pixel_values=batch.to(self._dtype))
        hidden_states: Tensor = output.last_hidden_state
        pooled = hidden_states[:, 0] if hidden_states.ndim == 3 else output.pooler_output
        return pooled.float().flatten(1)


class NativeBackbone(Backbone):
    """Uses the model's own image processor, and the pooling that the model was trained with.

    It takes squares if the processor needs torchvision, or does not give the model's input size.
    """

    def __init__(self, model: Any, missing_names: set[str], source: EncoderSource) -> None:
        """Wrap `model`, whose checkpoint lacks the weights `missing_names`.

        Raises:
            RecrushError: If the vectors would depend on randomly initialized weights.
        """
        super().__init__(model)
        for name, parameter in model.named_parameters():
            is_unused = "pooler." in name or "mask_token" in name
            if name in missing_names and parameter.ndim > 1 and not is_unused:
                raise RecrushError(f"its checkpoint lacks the weights {name}")
        self._is_dual_encoder = hasattr(model, "get_text_features")  # such as CLIP and SigLIP
        if not self._is_dual_encoder:
            self._model = getattr(model, "vision_model", model)
        if hasattr(self._model.config, "mask_ratio"):  # ViT-MAE would drop random patches.
            self._model.config.mask_ratio = 0.0
        # ViT's dense pooler is not on the path to its classifier, so training ignores it.
        pooler = getattr(self._model, "pooler", None)
        self._uses_pooler = not hasattr(pooler, "dense")
        self._has_class_token = any(
            name.endswith(_CLASS_TOKEN_NAMES) for name, _ in self._model.named_parameters()
        )
        self.image_size = _get_square_size(getattr(model, "vision_model", model).config)
        self._pixel_mean, self._pixel_std = _load_pixel_statistics(source)
        try:
            self._processor = _load_processor(source)
            self.preprocessing = "processor"
            self._embed_blank_images(_PROBE_SHAPES)
        except ImportError, ValueError:
            self.preprocessing = "square"
            self._embed_blank_images([(self.image_size, self.image_size, 3)])

    def decode(self, content: bytes | Image) -> np.ndarray:
        """Return the image in its own proportions, reduced if it is far larger than the input."""
        from PIL.Image import Resampling

        if self.preprocessing == "square":
            return decode_image(content, self.image_size)
        max_size = max(2 * self.image_size, MIN_PROCESSOR_INPUT_SIZE)  # of the shorter side
        image = decode_rgb_image(content, max_size)
        shorter_side = min(image.size)
        scale = min(1, max_size / shorter_side)
        width, height = (
            round(min(side, MAX_ASPECT_RATIO * shorter_side) * scale) for side in image.size
        )
        return np.asarray(image.resize((width, height), Resampling.BICUBIC, reducing_gap=3))

    def _compute_vectors(self, images: Sequence[np.ndarray], device: torch.device) -> Tensor:
        if self.preprocessing == "processor":
            inputs = dict(
                self._processor(
                    images=list(images), input_data_format="channels_last", return_tensors="pt"
                ).to(device)
            )
        else:
            squares = _normalize_squares(images, self._pixel_mean, self._pixel_std, device)
            inputs = {"pixel_values": squares}
        inputs["pixel_values"] = inputs["pixel_values"].to(self._dtype or torch.float32)
        if self._model.config.model_type == "vit_mae":  # It shuffles the patches by this noise.
            noise = torch.arange(self._model.embeddings.patch_embeddings.num_patches, device=device)
            inputs["noise"] = noise.expand(len(images), -1)
        forward = self._model.get_image_features if self._is_dual_encoder else self._model
        return self._pool_output(forward(**inputs))

    @torch.inference_mode()
    def _embed_blank_images(self, shapes: Sequence[tuple[int, ...]]) -> None:
        """Raise now whatever error images of these shapes would cause."""
        self._compute_vectors([np.zeros(shape, np.uint8) for shape in shapes], torch.device("cpu"))

    def _pool_output(self, output: Any) -> Tensor:
        pooled: Tensor | None = output.get("pooler_output")
        if pooled is not None and self._uses_pooler:
            return pooled.float().flatten(1)
        hidden_states: Tensor = output.last_hidden_state.float()
        if hidden_states.ndim == 4:  # (image, channel, height, width)
            return hidden_states.mean((2, 3))
        return hidden_states[:, 0] if self._has_class_token else hidden_states.mean(1)


def load_backbone(source: EncoderSource) -> Backbone:
    """Load the vision model at `source`, or raise `RecrushError`."""
    hint = f"The encoder {SCRATCH_ENCODER!r} needs no download."
    with hub.guard_model_loading(source, "images", hint):
        model, missing_names = hub.load_transformer(source)
        if source.is_format_1 or source.path in MODEL_ALIASES.values():
            return SquareBackbone(model, source)
        return NativeBackbone(model, missing_names, source)


def _get_square_size(config: Any) -> int:
    if config.model_type in VARIABLE_SIZE_MODEL_TYPES:
        return PRETRAINED_IMAGE_SIZE
    size = getattr(config, "image_size", None) or DEFAULT_FIXED_IMAGE_SIZE
    return int(np.max(size))


def _load_pixel_statistics(source: EncoderSource) -> tuple[Tensor, Tensor]:
    from transformers import ImageProcessingMixin

    config, _ = ImageProcessingMixin.get_image_processor_dict(source.path, revision=source.revision)
    return (
        torch.tensor(config.get("image_mean") or 0.5),
        torch.tensor(config.get("image_std") or 0.5),
    )


def _normalize_squares(
    images: Sequence[np.ndarray], mean: Tensor, std: Tensor, device: torch.device
) -> Tensor:
    batch = torch.from_numpy(np.stack(images)).to(device) / 255  # (image, height, width, channel)
    return ((batch - mean.to(batch)) / std.to(batch)).permute(0, 3, 1, 2)


def _load_processor(source: EncoderSource) -> Any:
    from transformers import AutoImageProcessor

    processor = AutoImageProcessor.from_pretrained(
        source.path, revision=source.revision, backend="pil", trust_remote_code=False
    )
    if getattr(processor, "backend", None) == "torchvision":
        # The vectors must not depend on whether that is installed.
        raise ImportError("the image processor has no Pillow backend")
    return processor
