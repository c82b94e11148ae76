"""The sentence VAE on the Penn Treebank, and its samples against a deterministic autoencoder's."""

import numpy as np
import pandas as pd

from benchmarks import harness
from benchmarks.autoencoders import common
from recrush import Autoencoder
from recrush.base import get_fitted_state

INTERPOLATION_ENDPOINTS = (
    "the company said it expects to report a loss for the third quarter",
    "he declined to comment",
)
SAMPLE_COUNT = 5
BASELINE_TEMPERATURE = 0.7


def sample_from_fitted_gaussian(model: Autoencoder, texts: list[str]) -> list[str]:
    """Sample from a model without a prior, using a Gaussian fitted to the latents of `texts`."""
    latents = model.encode(texts)
    rng = np.random.default_rng(0)
    samples = rng.multivariate_normal(latents.mean(0), np.cov(latents.T), SAMPLE_COUNT)
    return model.decode(samples, BASELINE_TEMPERATURE)


def main() -> None:
    args = common.parse_arguments(__doc__)
    ptb = common.load_texts(args.data, "ptb/ptb")
    vae = common.fit_ptb_vae(args)
    metrics = vae.measure(ptb["test"])
    metrics["perplexity"] = np.exp(metrics["bound"] / common.compute_mean_token_count(ptb["test"]))
    metrics["vocabulary size"] = get_fitted_state(vae).codec.collator.vocabulary_size
    harness.print_table("On the test sentences", pd.Series(metrics), 2)

    baseline = Autoencoder("recurrent", settings=common.PTB_SETTINGS, minutes=2)
    baseline = common.fit_on_ptb(args, "ptb-plain", baseline)
    for name, model, samples in (
        ("vae", vae, vae.sample(SAMPLE_COUNT)),
        ("recurrent", baseline, sample_from_fitted_gaussian(baseline, ptb["valid"])),
    ):
        print(f"\nSamples, {name}:", *samples, sep="\n")
        interpolation = model.interpolate(*INTERPOLATION_ENDPOINTS, SAMPLE_COUNT)
        print(f"\nInterpolation, {name}:", *interpolation, sep="\n")


if __name__ == "__main__":
    main()
