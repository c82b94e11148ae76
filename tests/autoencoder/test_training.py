"""Resuming, early stopping, time limits and the held-out split."""

from itertools import count
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

from recrush import Autoencoder
from recrush.base import get_fitted_state
from recrush.training.optimizer import AdamW
from tests.support.autoencoders import (
    TEXTS,
    create_small_autoencoder,
    generate_curve_points,
    get_fitted_autoencoder,
    get_train_and_test_items,
)

INTERRUPTED_STEP = 21


def get_summary(autoencoder):
    return get_fitted_state(autoencoder).summary


@pytest.mark.parametrize(
    ("kind", "representation", "optimizer_count"),
    [("stacked", "flat", 1), ("adversarial", "words", 2)],
)
@pytest.mark.parametrize("checkpoint", [None, "state"])
def test_fit_resumes_after_keyboard_interrupt(
    kind, representation, optimizer_count, checkpoint, working_directory, monkeypatch
):
    train_items, test_items = get_train_and_test_items(representation)
    autoencoder = create_small_autoencoder(kind, representation, checkpoint=checkpoint)
    original_step = AdamW.step
    call_numbers = count(1)

    def step_or_interrupt(*arguments):
        if next(call_numbers) == INTERRUPTED_STEP:
            raise KeyboardInterrupt
        original_step(*arguments)

    monkeypatch.setattr(AdamW, "step", step_or_interrupt)
    with pytest.raises(KeyboardInterrupt):
        autoencoder.fit(train_items)
    assert Path("state").exists() == (checkpoint is not None)
    assert str(autoencoder).startswith("Autoencoder(")

    if checkpoint:
        autoencoder = clone(autoencoder)  # Discards the in-memory checkpoint.
    autoencoder.fit(train_items)

    call_count = next(call_numbers) - 1
    assert call_count == 1 + 30 * optimizer_count
    assert "resumed from a checkpoint" in str(autoencoder)
    assert not Path("state").exists()
    expected = get_fitted_autoencoder(kind, representation).encode(test_items)
    assert (autoencoder.encode(test_items) == expected).all()


def test_fit_stops_early_on_noise():
    noise = np.random.default_rng(0).normal(size=(60, 40))

    autoencoder = Autoencoder("deep", 4, steps=300).fit(noise[:30], validation=noise[30:])

    assert get_summary(autoencoder).step_count < 250
    assert "stopped early" in str(autoencoder)


def test_fit_stops_at_time_limit():
    autoencoder = Autoencoder("deep", steps=10**7, minutes=0.005).fit(generate_curve_points(100))

    assert "reached its time limit" in str(autoencoder)
    assert not autoencoder.measures_


def test_holdout_keeps_duplicates_together():
    duplicated_points = np.repeat(generate_curve_points(400), 2, axis=0)

    autoencoder = Autoencoder("linear").fit(duplicated_points)

    assert get_summary(autoencoder).holdout_count == 40


def test_skip_thought_uses_context_within_documents_only():
    assert get_summary(get_fitted_autoencoder("skip-thought", "words")).train_count == 118
    autoencoder = create_small_autoencoder("skip-thought", "words", steps=1)

    autoencoder.fit(TEXTS, groups=np.arange(120) // 10)
    assert get_summary(autoencoder).train_count == 96

    autoencoder.fit(["Mr. Li came. “Who?” I asked. He left!"] * 5)
    assert get_summary(autoencoder).train_count == 10
