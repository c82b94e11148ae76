from tests.support.autoencoders import TEXTS, collate_texts, create_small_autoencoder, get_module


def test_trained_vae_has_no_posterior_collapse():
    autoencoder = create_small_autoencoder("vae", "words", steps=160, device="cpu").fit(TEXTS)
    module = get_module(autoencoder)
    batch = collate_texts(autoencoder, TEXTS)
    latents = module.encode(batch)

    matched_nll = module.compute_nll(latents, batch).mean()
    mismatched_nll = module.compute_nll(latents.flip(0), batch).mean()
    metrics = autoencoder.measure(TEXTS)

    assert mismatched_nll > matched_nll + 2
    assert metrics["kl"] > 3
    assert metrics["active_units"] > 4
    assert metrics["bound"] > metrics["kl"]
