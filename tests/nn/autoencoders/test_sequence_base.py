import pytest
import torch

from recrush import Autoencoder
from recrush.nn.autoencoders.sequence_base import compute_lengths, delete_tokens, reverse_tokens
from recrush.nn.collators.token_ids import END_ID
from tests.support.autoencoders import TEXTS, get_fitted_autoencoder, get_module


@pytest.fixture
def batch():
    """200 texts of 1 to 9 ascending token ids."""
    lengths = torch.arange(200) % 9 + 1
    return torch.arange(2, 12).repeat(200, 1) * (torch.arange(10) < lengths[:, None])


@pytest.mark.parametrize("kind", ["recurrent", "deconv"])
def test_autoencoder_memorizes_32_sentences(kind):
    texts = TEXTS[:32]
    autoencoder = Autoencoder(kind, 64, steps=200, settings={"embedding": 32, "hidden": 64})

    assert autoencoder.fit(texts).reconstruct(texts) == texts


@pytest.mark.parametrize("kind", ["recurrent", "hybrid-vae", "skip-thought", "tsdae"])
def test_decoder_is_causal(kind, monkeypatch):
    module = get_module(get_fitted_autoencoder(kind, "words", "cpu"))
    recorded_states = []

    def record_states(states, targets):
        recorded_states.append(states)
        return states[:, 0]

    monkeypatch.setattr(module.embedding, "compute_nll", record_states)
    latents = torch.randn(1, 8)

    module.compute_nll(latents, torch.tensor([[4, 5, 6, 7, END_ID]]))
    module.compute_nll(latents, torch.tensor([[4, 5, 9, 8, END_ID]]))

    first_states, second_states = recorded_states
    torch.testing.assert_close(first_states[:3], second_states[:3])
    assert not torch.allclose(first_states[3], second_states[3])


def test_delete_tokens_keeps_the_order_and_at_least_one_token(batch):
    corrupted = delete_tokens(batch, 0.6)

    assert compute_lengths(corrupted).min() == 1
    assert 0.4 < compute_lengths(corrupted).sum() / compute_lengths(batch).sum() < 0.5
    for row in corrupted.tolist():
        assert row == sorted(set(row) - {END_ID}) + [END_ID] * row.count(END_ID)


def test_reverse_tokens_is_its_own_inverse(batch):
    reversed_batch = reverse_tokens(batch)

    assert reversed_batch[2, :4].tolist() == [4, 3, 2, END_ID]
    assert torch.equal(reverse_tokens(reversed_batch), batch)
