from copy import deepcopy

import torch

from tests.support.autoencoders import TEXTS, get_fitted_autoencoder, get_module


def test_measure_excludes_the_auxiliary_loss():
    autoencoder = get_fitted_autoencoder("hybrid-vae", "words", "cpu")
    modified = deepcopy(autoencoder)

    torch.nn.init.normal_(get_module(modified).auxiliary_projection.weight)

    assert get_module(modified) is not get_module(autoencoder)
    assert modified.measure(TEXTS[:9]) == autoencoder.measure(TEXTS[:9])
