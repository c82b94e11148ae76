import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from recrush.ranker.candidate_trie import MAX_NLL, CandidateTrie, TrieSearch


@given(
    texts=st.lists(st.text("ab ", max_size=24), min_size=1, max_size=30),
    count=st.integers(1, 4),
    seed=st.integers(0, 99),
)
def test_search_is_exact_and_evaluates_each_node_once(texts, count, seed):
    trie = CandidateTrie(texts)
    rng = np.random.default_rng(seed)
    node_nll = rng.exponential(6, len(trie.node_positions))
    other_terms = rng.random(len(trie.lengths)) * 5
    reply_nll = np.add.reduceat(node_nll[trie.node_ids], trie.words.offsets[:-1])
    lower_bounds = reply_nll * rng.random(len(reply_nll))
    expected = reply_nll.clip(max=MAX_NLL) + other_terms
    evaluated_ids = []

    def compute_node_nll(node_ids):
        evaluated_ids.extend(node_ids)
        return node_nll[node_ids]

    search = TrieSearch(trie, compute_node_nll, lower_bounds)
    indices, energies = search.find_best(count, lambda nll: nll + other_terms)

    assert indices.tolist() == expected.argsort()[:count].tolist()
    np.testing.assert_allclose(energies, expected[indices])
    assert len(evaluated_ids) == len(set(evaluated_ids))
