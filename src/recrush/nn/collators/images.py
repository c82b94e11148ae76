"""Collators for square images. Their input has one row of interleaved RGB values per image."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from recrush.nn.collators.base import INPUT_VARIANCE, Collator, InvertibleCollator

GRAYSCALE_WEIGHTS = (0.299, 0.587, 0.114)
MIN_PIXEL_STD = 0.01
MIN_PIXEL_VARIANCE = 1e-4
MAX_GRAYSCALE_CHANNEL_DIFFERENCE = 0.01


@dataclass(frozen=True)
class AugmentedImageCollator(Collator[np.ndarray, Tensor], tag="collator.augmented_images"):
    """Standardizes images with one global mean, and applies random affine augmentations.

    Attributes:
        image_size: Height and width in pixels.
        shape: Shape of one item: (channel, height, width), or the product of these.
        mean: Mean pixel value.
        scale: Factor that gives the centered pixels the variance `INPUT_VARIANCE`.
    """

    FIT_SAMPLE_SIZE = 2000

    image_size: int
    shape: tuple[int, ...]
    mean: float = 0.0
    scale: float = 1.0

    def fit(self, images: np.ndarray) -> Self:
        """Return a copy with `mean` and `scale` estimated from `images`."""
        pixels = self.encode_items(images[: self.FIT_SAMPLE_SIZE])
        scale = INPUT_VARIANCE**0.5 / max(float(pixels.std()), MIN_PIXEL_STD)
        return replace(self, mean=float(pixels.mean()), scale=scale)

    def encode_items(self, items: np.ndarray) -> Tensor:
        """Return the standardized images, shape (image, *shape)."""
        images = torch.tensor(items).view(-1, self.image_size, self.image_size, 3)
        images = images.float().nan_to_num_()
        if math.prod(self.shape) == self.image_size**2:
            images = (images * torch.tensor(GRAYSCALE_WEIGHTS)).sum(3, keepdim=True)
        return ((images - self.mean) * self.scale).permute(0, 3, 1, 2).reshape(-1, *self.shape)

    def sample_batch(self, dataset: Tensor, indices: Tensor) -> Tensor:
        """Return the images, each randomly flipped, zoomed, stretched and translated."""
        image_count = len(indices)
        images = dataset[indices].view(image_count, -1, self.image_size, self.image_size)
        flip, zoom, stretch, shift_x, shift_y = torch.rand(5, image_count) * 2 - 1  # in [-1, 1)
        crop_size = 0.875 + zoom / 8
        zeros = torch.zeros(image_count)
        x_rows = torch.stack([crop_size * flip.sign(), zeros, shift_x / 5], 1)
        y_rows = torch.stack([zeros, crop_size * (1 + stretch / 5), shift_y / 5], 1)
        transforms = torch.stack([x_rows, y_rows], 1)  # (image, 2, 3)
        grid = functional.affine_grid(transforms, list(images.shape), align_corners=False)
        augmented = functional.grid_sample(
            images, grid, mode="bilinear", padding_mode="reflection", align_corners=False
        )
        return augmented.view(-1, *self.shape)


@dataclass(frozen=True)
class ImageCollator(InvertibleCollator[np.ndarray, Tensor], tag="collator.images"):
    """Converts images to flat vectors, in grayscale if all training images are grayscale.

    Attributes:
        image_size: Height and width in pixels.
        mean: The mean image, flat.
        scale: Factor that gives the centered pixels the variance `INPUT_VARIANCE`.
    """

    FIT_SAMPLE_SIZE = 5000

    image_size: int
    mean: np.ndarray
    scale: float

    @classmethod
    def fit(cls, items: np.ndarray) -> Self:
        """Return a collator with the statistics of the decodable images in `items`."""
        stride = len(items) // cls.FIT_SAMPLE_SIZE + 1
        images = _split_channels(items[np.isfinite(items[:, 0])][::stride])
        channel_difference = float((images.amax(2) - images.amin(2)).max())
        is_grayscale = channel_difference < MAX_GRAYSCALE_CHANNEL_DIFFERENCE
        vectors = images[..., 0] if is_grayscale else images.flatten(1)
        std = max(float(vectors.var(0).mean()), MIN_PIXEL_VARIANCE) ** 0.5
        image_size = round(images.shape[1] ** 0.5)
        return cls(image_size, vectors.mean(0).numpy(), INPUT_VARIANCE**0.5 / std)

    @property
    def is_grayscale(self) -> bool:
        """Whether a vector has one value per pixel."""
        return len(self.mean) == self.image_size**2

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of a decoded image: (height, width) or (height, width, 3)."""
        if self.is_grayscale:
            return (self.image_size, self.image_size)
        return (self.image_size, self.image_size, 3)

    def encode_items(self, items: np.ndarray) -> Tensor:
        """Return the standardized vectors. An image that could not be decoded gives NaN."""
        images = _split_channels(items)
        if self.is_grayscale:
            vectors = images @ torch.tensor(GRAYSCALE_WEIGHTS)
        else:
            vectors = images.flatten(1)
        return vectors.sub_(torch.tensor(self.mean)).mul_(self.scale)

    def get_valid_mask(self, dataset: Tensor) -> np.ndarray:
        """Return whether each image could be decoded."""
        return dataset[:, 0].isfinite().numpy()

    def decode_batch(self, batch: Tensor) -> np.ndarray:
        """Return uint8 images, shape (image, *shape)."""
        images = (batch / self.scale + torch.tensor(self.mean)).clamp(0, 1) * 255
        return images.round().byte().view(-1, *self.shape).numpy()


def _split_channels(images: np.ndarray) -> Tensor:
    """Return a float32 copy, shape (image, pixel, 3)."""
    return torch.tensor(images, dtype=torch.float32).unflatten(1, (-1, 3))
