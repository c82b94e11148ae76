import numpy as np
from scipy.sparse import csr_array

from recrush.features.text.near_duplicates import group_near_duplicates


def build_terms(term_sets):
    matrix = np.zeros((len(term_sets), 1000))
    for row, terms in zip(matrix, term_sets, strict=True):
        row[list(terms)] = 1
    return csr_array(matrix)


def test_group_near_duplicates_joins_small_edits_only():
    terms = build_terms([range(20), range(100, 120), range(21), range(110, 130), [], []])

    assert group_near_duplicates(terms).tolist() == [0, 1, 0, 3, 4, 5]


def test_group_near_duplicates_follows_no_chain_of_edits():
    leaders = group_near_duplicates(build_terms([range(i, i + 20) for i in range(0, 120, 3)]))

    assert (np.arange(40) - leaders).max() <= 2


def test_group_near_duplicates_ignores_a_shared_template():
    terms = build_terms([[*range(100), *range(i, i + 5)] for i in range(200, 350, 5)])

    assert group_near_duplicates(terms).tolist() == list(range(30))
