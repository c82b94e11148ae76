import torch

from recrush.autoencoder.initialization import expand_vocabulary
from recrush.nn.autoencoders.skip_thought import SkipThought
from recrush.nn.collators.token_ids import END_ID


def test_compute_nll_depends_on_the_latent_only_through_its_projection():
    module = SkipThought(vocabulary_size=20, length=9, dimensions=6).eval()
    batch = torch.tensor([[4, 7, END_ID]])
    first_latent, second_latent = torch.randn(2, 1, 6)
    assert module.compute_nll(first_latent, batch) != module.compute_nll(second_latent, batch)

    torch.nn.init.zeros_(module.latent_projection.weight)

    assert module.compute_nll(first_latent, batch) == module.compute_nll(second_latent, batch)


def test_expand_vocabulary_recovers_an_affine_map():
    known_vectors = torch.randn(50, 6)
    new_vectors = torch.randn(9, 6)
    matrix = torch.randn(6, 4)

    actual = expand_vocabulary(known_vectors, known_vectors @ matrix + 1, new_vectors)

    torch.testing.assert_close(actual, new_vectors @ matrix + 1, atol=1e-4, rtol=0)
