"""A bilingual autoencoder that several test modules share, and its data."""

from functools import cache
from pathlib import Path

from recrush import Autoencoder
from tests.support.autoencoders import generate_translations

TRAIN_PAIRS = generate_translations(400)
TEST_PAIRS = generate_translations(60, seed=1)


@cache
def get_fitted_bivae():
    """Return a cached autoencoder that has learned the synthetic cipher."""
    return Autoencoder("bivae", 32, steps=60).fit(TRAIN_PAIRS)


def write_lines(name, lines, encoding="utf-8"):
    path = Path(name)
    path.write_text("\n".join(lines), encoding)
    return path
