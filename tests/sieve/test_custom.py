"""Sieves with a custom network."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch import nn

import recrush
from recrush import RecrushError, Sieve
from recrush.base import get_fitted_state
from recrush.calibration.thresholds import EMPTY_ENERGY, GIBBERISH_ENERGY
from recrush.nn.collators.base import INPUT_VARIANCE
from recrush.nn.layered import IMAGE_NETWORK_NOTATION, TEXT_NETWORK_NOTATION
from tests.support.corpus import generate_corpus, generate_requests
from tests.support.tables import generate_images, generate_orders
from tests.support.word_vectors import GLOVE_TEXT


def generate_text_classes(count, seed):
    return generate_requests("bank", count, seed), generate_requests("food", count, seed)


def generate_image_classes(count, seed):
    return generate_images("disc", count, seed), generate_images("bars", count, seed)


def generate_row_classes(count, seed):
    rows = np.random.default_rng(seed).normal(size=(2, count, 12))
    rows[..., 3] = 7  # A constant column is ignored, but must retain its position.
    positives, negatives = rows
    return positives, negatives + np.eye(12)[10] * 6


def generate_mixed_table(count, seed):
    table, _ = generate_orders(count, seed)
    return table, None


def build_mlp(dimension):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(dimension, 16), nn.ReLU(), nn.Linear(16, dimension))


class TupleOutputModule(nn.Module):
    """Returns its latent vector along with its reconstruction."""

    def __init__(self):
        super().__init__()
        self.encoder = nn.Linear(3 * 28 * 28, 16)
        self.decoder = nn.Linear(16, 3 * 28 * 28)

    def forward(self, batch):
        latent = self.encoder(batch).relu()
        return latent, self.decoder(latent)


@dataclass(frozen=True)
class NetworkCase:
    generate_classes: Callable
    notation: str | None = None
    build_module: Callable = lambda: None
    uses_word_vectors: bool = False


NETWORK_CASES = {
    "grayscale layers": NetworkCase(generate_image_classes, "(8)3c2s-(8)3c2s-32f-256f"),
    "color layers": NetworkCase(generate_image_classes, "(8)4c2s-192f"),
    "word layers": NetworkCase(generate_text_classes, "(16)3c1s-32f-96f", uses_word_vectors=True),
    "token layers": NetworkCase(generate_text_classes, "(8)3c1s-16f-1200f"),
    "gru": NetworkCase(generate_text_classes, "gru:32", uses_word_vectors=True),
    "module for rows": NetworkCase(generate_row_classes, build_module=lambda: build_mlp(12)),
    "module with sigmoid": NetworkCase(
        generate_row_classes, build_module=lambda: build_mlp(12).append(nn.Sigmoid())
    ),
    "module for texts": NetworkCase(generate_text_classes, build_module=lambda: build_mlp(256)),
    "module for images": NetworkCase(generate_image_classes, build_module=TupleOutputModule),
}


@pytest.fixture
def vectors_path(tmp_path):
    path = tmp_path / "vectors.txt"
    path.write_text(GLOVE_TEXT)
    return path


def compute_auroc(positive_energies, negative_energies):
    labels = [0] * len(positive_energies) + [1] * len(negative_energies)
    return roc_auc_score(labels, [*positive_energies, *negative_energies])


@pytest.mark.parametrize("case", NETWORK_CASES.values(), ids=NETWORK_CASES)
def test_network_separates_classes_independently_of_batch_and_after_load(
    case, vectors_path, tmp_path
):
    sieve = Sieve(
        network=case.notation or case.build_module(),
        vectors=vectors_path if case.uses_word_vectors else None,
        steps=120,
    )
    sieve.fit(*case.generate_classes(120, 0))
    positives, negatives = case.generate_classes(30, 1)
    energies = sieve.energy(positives)

    assert compute_auroc(energies, sieve.energy(negatives)) > 0.95
    assert sieve.predict(positives).mean() > 0.7
    np.testing.assert_allclose(sieve.energy(positives[7:8]), energies[7:8], atol=2e-6)

    sieve.save(tmp_path / "model")
    vectors_path.unlink()
    loaded = recrush.load(tmp_path / "model", case.build_module())
    np.testing.assert_array_equal(loaded.energy(positives), energies)


def format_layer(layer):
    if isinstance(layer, nn.Linear):
        return f"{layer.out_features}f"
    return f"({layer.out_channels}){layer.kernel_size[1]}c{layer.stride[1]}s"


@pytest.mark.parametrize(
    ("name", "generate_classes", "expected"),
    [
        ("conv2d", generate_image_classes, IMAGE_NETWORK_NOTATION),
        ("conv1d", generate_text_classes, TEXT_NETWORK_NOTATION),
    ],
)
def test_named_network_has_the_layers_of_the_paper(name, generate_classes, expected):
    sieve = Sieve(network=name, steps=1).fit(*generate_classes(15, 0))

    [network] = get_fitted_state(sieve).scorer.fold_models
    layers = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d | nn.Linear)]

    assert "-".join(map(format_layer, layers)) == expected


def test_unlabeled_items_are_scored_out_of_fold():
    corpus, is_positive = generate_corpus(100, 300)
    module = nn.Sequential(nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 256))

    sieve = Sieve(network=module, steps=300).fit(generate_requests("bank", 200), unlabeled=corpus)

    corpus_energies = sieve.energy(corpus)[is_positive]
    new_energies = sieve.energy(generate_requests("bank", 100, 5))
    assert 0.35 < compute_auroc(corpus_energies, new_energies) < 0.65
    assert 0.15 < sieve.share_ < 0.4


def test_word_network_reads_whole_texts_and_flags_invalid_ones(vectors_path):
    sieve = Sieve(network="(16)3c1s-32f-96f", vectors=vectors_path, steps=100)
    sieve.fit(*generate_text_classes(100, 0))
    prefix = generate_requests("bank", 3, 1)
    documents = [" ".join(prefix + texts) for texts in generate_text_classes(200, 1)]

    positive_energy, negative_energy = sieve.energy(documents)

    assert 2 * positive_energy < negative_energy
    assert sieve.energy(["", "слова без векторов"]).tolist() == [EMPTY_ENERGY, GIBBERISH_ENERGY]


def test_module_with_nonnegative_output_reconstructs_its_input():
    positives, _ = generate_row_classes(200, 0)

    sieve = Sieve(network=build_mlp(12).append(nn.Sigmoid())).fit(positives)

    assert sieve.energy(positives).mean() < INPUT_VARIANCE / 4


def test_fit_does_not_modify_the_module_and_load_requires_it(tmp_path, model_directory):
    module = build_mlp(12)
    rows, _ = generate_row_classes(60, 0)

    Sieve(network=module, steps=5).fit(unlabeled=rows).save(tmp_path)

    assert torch.equal(module[0].weight, build_mlp(12)[0].weight)
    assert recrush.load(tmp_path, network=module).network is module
    with pytest.raises(RecrushError, match=r"load\(path, network=module\)"):
        recrush.load(tmp_path)
    with pytest.raises(RecrushError, match="does not match the architecture"):
        recrush.load(tmp_path, network=build_mlp(11))
    with pytest.raises(RecrushError, match="without network="):
        recrush.load(model_directory, network=module)


@pytest.mark.parametrize(
    ("generate_classes", "module"),
    [
        pytest.param(generate_text_classes, None, id="texts"),
        pytest.param(generate_row_classes, None, id="rows"),
        pytest.param(generate_row_classes, build_mlp(12), id="module"),
    ],
)
def test_margin_raises_negative_energies_and_threshold_is_saved(generate_classes, module, tmp_path):
    def fit_sieve(margin):
        steps = None if module is None else 300
        sieve = Sieve(network=module, steps=steps, margin=margin, threshold=margin / 2)
        return sieve.fit(*generate_classes(100, 0))

    _, negatives = generate_classes(50, 1)
    high_margin_sieve = fit_sieve(6)
    energies = high_margin_sieve.energy(negatives)
    assert np.median(fit_sieve(1).energy(negatives)) < np.median(energies)

    high_margin_sieve.save(tmp_path)
    loaded = recrush.load(tmp_path, module)
    assert loaded.cut().threshold == 3
    np.testing.assert_array_equal(loaded.predict(negatives), energies <= 3)
    assert loaded.cut(recall=0.9).threshold != 3


def test_fit_command_accepts_network_options(run_cli, vectors_path):
    positives, negatives = generate_text_classes(60, 0)
    Path("positives.txt").write_text("\n".join(positives))
    Path("negatives.txt").write_text("\n".join(negatives))
    inputs = ["-p", "positives.txt", "-n", "negatives.txt"]
    network_options = ["--network", "(16)3c1s-32f-96f", "--vectors", vectors_path, "--steps", 100]

    run_cli("fit", *inputs, *network_options, "--margin", 2, "--threshold", 1, "-o", "model")

    assert "energy 1." in run_cli("info", "model").out
    kept = run_cli("filter", "model", "negatives.txt", "positives.txt").out.splitlines()
    assert len(set(kept) & set(positives)) > 0.9 * max(len(kept), 60)
    router_options = ["--label", "x", "--margin", 1, "-o", "router"]
    run_cli("fit", "positives.txt", *router_options, expected_error="takes no --margin")


@pytest.mark.parametrize(
    ("arguments", "generate_classes", "message"),
    [
        ({"network": "lstm"}, generate_text_classes, "Unknown network"),
        ({"network": 3}, generate_text_classes, "network must be a name"),
        ({"network": "(8)3c-64f"}, generate_text_classes, r"'\(8\)3c'"),
        ({"network": "64f-(8)3c1s-64f"}, generate_text_classes, "after a dense layer"),
        ({"network": "(8)3c1s"}, generate_text_classes, "end in a dense layer"),
        ({"network": "(8)3c1s-150f"}, generate_text_classes, "embedding size 100"),
        ({"network": "(8)3c1s-150f"}, generate_image_classes, "square image"),
        ({"network": "(9999999)3c1s-1024f"}, generate_image_classes, "over the limit"),
        ({"network": "-".join(["8f"] * 99)}, generate_image_classes, "64 layers"),
        ({"network": "gru:9999"}, generate_text_classes, "over the limit"),
        ({"network": "gru"}, generate_image_classes, "is for texts"),
        ({"network": "conv2d"}, generate_text_classes, "is for images"),
        ({"network": "conv2d", "encoder": "fast"}, generate_image_classes, "takes pixels"),
        ({"network": "conv1d"}, generate_row_classes, "not whole rows"),
        ({"network": build_mlp(5)}, generate_row_classes, r"\(batch, 11\) or \(batch, 12\)"),
        ({"network": build_mlp(5)}, generate_mixed_table, "the module must take|A module takes"),
        ({"network": nn.ReLU()}, generate_row_classes, "no weights"),
        ({"network": "gru"}, lambda *_: generate_text_classes(9, 0), "at least 15"),
        ({"vectors": "vectors.txt"}, generate_text_classes, "only to a custom network"),
        ({"margin": -1}, generate_text_classes, "margin must"),
        ({"threshold": float("nan")}, generate_text_classes, "threshold must"),
    ],
)
def test_fit_raises_for_invalid_network_arguments(arguments, generate_classes, message):
    with pytest.raises(RecrushError, match=message):
        Sieve(**arguments).fit(*generate_classes(20, 0))
