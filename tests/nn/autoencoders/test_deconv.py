import pytest
import torch

from recrush.nn.autoencoders.deconv import DeconvAutoencoder
from recrush.nn.collators.token_ids import END_ID


@pytest.mark.parametrize("length", [1, 12, 13, 60, 61])
def test_decode_restores_the_padded_length(length):
    module = DeconvAutoencoder(vocabulary_size=20, length=length, dimensions=8)

    token_ids = module.decode(module.encode(torch.tensor([[5, END_ID]])))

    decoded_length = token_ids.shape[1]
    assert decoded_length > length
    assert decoded_length % 4 == 1
    assert decoded_length >= 13


def test_embedding_of_a_token_decodes_to_that_token():
    module = DeconvAutoencoder(vocabulary_size=200, length=12, dimensions=8)

    logits = module.embedding.compute_logits(module.normalize_outputs(module.embedding.weight))

    assert logits.argmax(1).tolist() == list(range(200))
