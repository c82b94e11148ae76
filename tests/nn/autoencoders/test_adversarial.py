import math

import pytest
import torch

from recrush.nn.autoencoders.adversarial import AdversarialAutoencoder
from recrush.nn.collators.token_ids import END_ID
from tests.support.autoencoders import train_on_batch

BATCH = torch.tensor([[4, 7, END_ID], [5, END_ID, END_ID]])


@pytest.fixture(params=[False, True], ids=["deterministic", "variational"])
def module(request):
    return AdversarialAutoencoder(20, 9, 4, embedding=8, hidden=8, variational=request.param)


def find_updated_parameters(module, optimizer):
    initial_weights = {name: weight.clone() for name, weight in module.named_parameters()}
    train_on_batch(module, [optimizer], BATCH, step_count=2)
    return {
        name
        for name, weight in module.named_parameters()
        if not torch.equal(weight, initial_weights[name])
    }


def test_optimizers_update_only_their_own_parameters(module):
    autoencoder_optimizer, discriminator_optimizer = module.build_stages()[0].optimizers

    autoencoder_updates = find_updated_parameters(module, autoencoder_optimizer)
    discriminator_updates = find_updated_parameters(module, discriminator_optimizer)

    assert {name.startswith("discriminator.") for name in autoencoder_updates} == {False}
    assert {name.startswith("discriminator.") for name in discriminator_updates} == {True}


def test_discriminator_loss_is_two_log_two_for_zero_logits(module):
    for parameter in module.discriminator[-1].parameters():
        torch.nn.init.zeros_(parameter)
    module.compute_loss(BATCH)

    loss = module.compute_discriminator_loss(BATCH, progress=1)

    assert loss.item() == pytest.approx(2 * math.log(2))
