import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import recrush
from recrush import Autoencoder, Ranker, RecrushError
from recrush.nn.towers import TwoTowerNetwork
from tests.support.autoencoders import generate_translations, get_fitted_autoencoder


def generate_table(count, seed):
    """Return pairs that share no word or meaning, so that only the towers can match them."""
    return pd.DataFrame(generate_translations(count, seed)).set_axis(["question", "answer"], axis=1)


TRAIN = generate_table(400, seed=0)
TEST = generate_table(20, seed=1)


def compute_accuracy(ranker):
    replies = [ranker.reply(question, TEST.answer.tolist()) for question in TEST.question]
    return np.mean(np.array(replies) == TEST.answer)


def test_towers_learn_mapping_faster_from_autoencoder():
    autoencoder = Autoencoder("bivae", 32, steps=40).fit(generate_translations(400))
    expected_latents = autoencoder.encode(TEST.question)

    assert compute_accuracy(Ranker(towers=autoencoder, steps=5).fit(TRAIN[:100])) > 0.8
    assert compute_accuracy(Ranker(towers=True, steps=5).fit(TRAIN[:100])) < 0.7
    assert compute_accuracy(Ranker(towers=True, steps=150).fit(TRAIN)) > 0.7
    np.testing.assert_array_equal(autoencoder.encode(TEST.question), expected_latents)


@pytest.mark.parametrize("variant", [None, ("vae", "words"), ("recursive", "trees")])
def test_towers_score_degenerate_replies_and_reload(variant, tmp_path):
    ranker = Ranker(towers=get_fitted_autoencoder(*variant) if variant else True, steps=2).fit(
        TRAIN[:10]
    )
    ranker.save(tmp_path)
    question, answer = TRAIN.iloc[0]
    replies = [answer, "?", "", "no " * 999, "\u200b"]

    energies = ranker.energy(question, replies)

    np.testing.assert_array_equal(recrush.load(tmp_path).energy(question, replies), energies)
    assert energies.argmin() == 0
    assert energies[2] == 2000
    assert np.isfinite(energies).all()
    np.testing.assert_allclose(ranker.energy(question, replies[:1]), energies[:1], atol=1e-4)
    assert ranker.reply(question) == answer
    assert ranker.reply("") in ranker.candidates_


@pytest.mark.parametrize(
    ("relevance", "expected"), [([1, -1], 2 * math.log(2)), ([1, 0], math.log(2)), ([1, 1], 0)]
)
def test_tower_loss_of_tied_answers_depends_on_their_labels(relevance, expected):
    network = TwoTowerNetwork(3, None, None)

    loss = network.compute_loss([torch.ones(1, 3), torch.ones(2, 3), torch.tensor([relevance])])

    assert loss.item() == pytest.approx(expected, abs=1e-5)


def test_rank_fit_initializes_towers_from_encoder(run_cli):
    table = TRAIN[:8].assign(label=1)
    pd.concat([table, table.assign(answer="wrong", label=0)]).to_csv("faq.csv", index=False)
    get_fitted_autoencoder("vae", "words").save("ae")

    run_cli("rank", "fit", "faq.csv", "--encoder", "ae", "--steps", 2, "-o", "model")

    assert "8 of 8" in run_cli("rank", "reply", "model", "faq.csv").err
    with pytest.raises(RecrushError, match="autoencoder of texts"):
        Ranker(towers=Path("faq.csv")).fit(table)
