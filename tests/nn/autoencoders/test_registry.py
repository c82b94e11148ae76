"""The contract that every registered autoencoder kind satisfies."""

from copy import deepcopy

import numpy as np
import pytest
import torch

import recrush
from recrush.base import get_fitted_state, set_device
from recrush.nn.autoencoders.registry import get_autoencoder_kind
from tests.support.autoencoders import (
    CASES,
    collate_texts,
    create_small_autoencoder,
    get_fitted_autoencoder,
    get_module,
    get_train_and_test_items,
)

pytestmark = pytest.mark.parametrize(("kind", "representation"), CASES)

SAMPLING_KINDS = ("vae", "hybrid-vae", "adversarial")


def test_get_autoencoder_kind_returns_the_registry_key(kind, representation):
    module = get_module(get_fitted_autoencoder(kind, representation))

    assert get_autoencoder_kind(module) == f"{kind}/{representation}"


def test_encode_and_energy_are_independent_of_the_batch(kind, representation):
    autoencoder = get_fitted_autoencoder(kind, representation)
    _, items = get_train_and_test_items(representation)
    methods = [autoencoder.encode]
    if get_module(autoencoder).RECONSTRUCTS_INPUT:
        methods.append(autoencoder.energy)

    for method in methods:
        single_results = [method(items[index : index + 1]) for index in range(len(items))]
        np.testing.assert_allclose(
            np.concatenate(single_results), method(items), rtol=1e-3, atol=1e-4
        )


def test_load_restores_the_saved_autoencoder(kind, representation, tmp_path):
    autoencoder = get_fitted_autoencoder(kind, representation)
    _, items = get_train_and_test_items(representation)
    latents = autoencoder.encode(items)

    autoencoder.save(tmp_path)
    loaded = recrush.load(tmp_path)

    assert np.array_equal(loaded.encode(items), latents)
    assert np.array_equal(loaded.decode(latents), autoencoder.decode(latents))
    assert str(loaded) == str(autoencoder)
    assert loaded.get_params() == autoencoder.get_params()


def test_fit_is_determined_by_the_seed(kind, representation):
    train_items, test_items = get_train_and_test_items(representation)

    def fit_and_encode(seed):
        autoencoder = create_small_autoencoder(kind, representation, steps=3, seed=seed)
        return autoencoder.fit(train_items).encode(test_items)

    latents = fit_and_encode(seed=1)

    assert np.array_equal(fit_and_encode(seed=1), latents)
    if kind != "linear":  # PCA has no random initialization
        assert not np.array_equal(fit_and_encode(seed=2), latents)


def test_fit_lowers_the_energy(kind, representation):
    autoencoder = get_fitted_autoencoder(kind, representation)
    train_items, test_items = get_train_and_test_items(representation)
    trained = deepcopy(get_module(autoencoder)).cpu()
    untrained = type(trained)(**trained.config).eval()
    if representation == "flat":
        state = get_fitted_state(autoencoder)
        batch = state.prepare_dataset(state.input_spec.read_items(test_items))
    else:
        texts = train_items["en"] if representation == "pairs" else test_items
        batch = collate_texts(autoencoder, texts[:6])

    with torch.no_grad():
        assert trained.compute_energy(batch).mean() < 0.95 * untrained.compute_energy(batch).mean()


def test_sample_succeeds_or_names_the_supporting_kinds(kind, representation):
    autoencoder = get_fitted_autoencoder(kind, representation)

    if kind in SAMPLING_KINDS:
        assert len(autoencoder.sample(4)) == 4
    else:
        with pytest.raises(recrush.RecrushError, match=r"sampling.*vae, hybrid-vae, adversarial"):
            autoencoder.sample(4)


def test_reconstruct_and_interpolate_succeed_or_name_the_supporting_kinds(kind, representation):
    autoencoder = get_fitted_autoencoder(kind, representation)
    _, items = get_train_and_test_items(representation)

    if kind == "skip-thought":
        with pytest.raises(recrush.RecrushError, match=r"reconstruction.*linear, deep"):
            autoencoder.reconstruct(items[:4])
        with pytest.raises(recrush.RecrushError, match=r"interpolation.*linear, deep"):
            autoencoder.interpolate(items[0], items[1], 4)
    else:
        assert len(autoencoder.reconstruct(items[:4])) == 4
        assert len(autoencoder.interpolate(items[0], items[1], 4)) == 4


def test_neighbours_ranks_the_query_itself_first(kind, representation):
    autoencoder = get_fitted_autoencoder(kind, representation)
    _, items = get_train_and_test_items(representation)

    indices, _ = autoencoder.neighbours(items[2:4], items, 1)

    assert indices.tolist() == [[2], [3]]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="requires a GPU")
def test_encode_on_a_gpu_matches_the_cpu(kind, representation):
    train_items, test_items = get_train_and_test_items(representation)
    autoencoder = create_small_autoencoder(kind, representation, device="cuda").fit(train_items)
    autoencoder = autoencoder.in_language("en" if representation == "pairs" else None)
    gpu_latents = autoencoder.encode(test_items)
    assert len(autoencoder.decode(gpu_latents, 0.5)) == len(test_items)

    set_device(autoencoder, "cpu")

    np.testing.assert_allclose(autoencoder.encode(test_items), gpu_latents, atol=0.02)
