"""A paraphrase classifier that several test modules share, and its data."""

from functools import cache

from recrush import Paraphrase
from tests.support.autoencoders import generate_paraphrase_pairs

TRAIN_TABLE = generate_paraphrase_pairs(80)
TEST_TABLE = generate_paraphrase_pairs(40, seed=1)


@cache
def get_fitted_paraphrase():
    return Paraphrase(steps=3).fit(TRAIN_TABLE)
