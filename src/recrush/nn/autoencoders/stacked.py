"""Stacked denoising autoencoders: greedy layer-wise pretraining, then end-to-end fine-tuning."""

from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn

from recrush.nn.autoencoders.base import DefaultHyperparameters, TrainingStage
from recrush.nn.autoencoders.vector_base import VectorAutoencoderModule, apply_masking_noise

PRETRAINING_STEP_FRACTION = 0.5


class StackedAutoencoder(VectorAutoencoderModule, tag="autoencoder.stacked"):
    """Hidden layers of tanh units, a linear bottleneck and a linear output.

    `decoder[i]` inverts `encoder[i]`. The hidden units use tanh so that masking a unit sets it to
    the center of its range.
    """

    DEFAULTS = DefaultHyperparameters(dimensions=32, epochs=120, batch_size=128, learning_rate=3e-3)

    def __init__(
        self,
        input_size: int,
        dimensions: int,
        is_bag_of_words: bool,
        *,
        hidden: int = 512,
        noise: float = 0.2,
    ) -> None:
        """`hidden` is the size of the first layer, and `noise` the masking probability."""
        super().__init__(input_size, dimensions, is_bag_of_words, hidden=hidden, noise=noise)
        self.mask_probability = noise
        size_pairs = list(pairwise([input_size, hidden, (hidden + 1) // 2, dimensions]))
        self.encoder = nn.ModuleList(nn.Linear(outer, inner) for outer, inner in size_pairs)
        self.decoder = nn.ModuleList(nn.Linear(inner, outer) for outer, inner in size_pairs)

    def encode(self, batch: Tensor) -> Tensor:
        """Return the latent vectors, shape (batch, dimensions)."""
        return self._encode_to_depth(batch, len(self.encoder))

    def decode(self, latents: Tensor, temperature: float = 0.0) -> Tensor:
        """Return vectors or word logits, shape (batch, input_size)."""
        activations = latents
        for layer_index in reversed(range(len(self.decoder))):
            activations = self._decode_layer(activations, layer_index)
        return activations

    def build_stages(self) -> list[TrainingStage]:
        """Return one pretraining stage per layer, and the fine-tuning stage."""
        layer_fraction = PRETRAINING_STEP_FRACTION / len(self.encoder)
        stages = []
        for index, (encoder, decoder) in enumerate(zip(self.encoder, self.decoder, strict=True)):
            optimizer = self.build_optimizer(
                partial(self._compute_layer_loss, index),
                [*encoder.parameters(), *decoder.parameters()],
            )
            name = f"Layer {index + 1}"
            stages.append(
                TrainingStage(name, [optimizer], layer_fraction, supports_validation=False)
            )
        optimizers = self.build_optimizers(self.compute_loss)
        return [*stages, TrainingStage("Fine-tuning", optimizers, 1 - PRETRAINING_STEP_FRACTION)]

    def _encode_to_depth(self, batch: Tensor, layer_count: int) -> Tensor:
        activations = batch
        for layer_index in range(layer_count):
            activations = self._encode_layer(activations, layer_index)
        return activations

    def _encode_layer(self, inputs: Tensor, layer_index: int) -> Tensor:
        outputs = self.encoder[layer_index](inputs)
        is_bottleneck = layer_index == len(self.encoder) - 1
        return outputs if is_bottleneck else outputs.tanh()

    def _decode_layer(self, inputs: Tensor, layer_index: int) -> Tensor:
        outputs = self.decoder[layer_index](inputs)
        return outputs if layer_index == 0 else outputs.tanh()

    def _compute_layer_loss(self, layer_index: int, batch: Tensor, progress: float) -> Tensor:
        """Return the denoising loss of one layer on the outputs of the frozen layers below it."""
        with torch.no_grad():
            clean = self._encode_to_depth(batch, layer_index).float()
        corrupted = apply_masking_noise(clean, self.mask_probability)
        reconstruction = self._decode_layer(self._encode_layer(corrupted, layer_index), layer_index)
        if layer_index == 0:
            return self.compute_errors(reconstruction, clean).mean()
        return (reconstruction - clean).square().sum(1).mean()
