import numpy as np

import recrush
from recrush import Router, Sieve, find_reuse
from tests.support.corpus import generate_corpus, generate_requests
from tests.support.reuse import COPIED_PASSAGE


def test_sieve_with_wordllama_ranks_positives_first_after_loading(tmp_path):
    corpus, _ = generate_corpus(40, 160)
    sieve = Sieve(encoder="wordllama").fit(generate_requests("bank", 30), unlabeled=corpus)
    sieve.save(tmp_path)
    texts = ["what is the interest on my loan", "how long do i bake the pasta"]

    loaded = recrush.load(tmp_path)

    assert loaded.encoder == "wordllama"
    np.testing.assert_array_equal(loaded.energy(texts), sieve.energy(texts))
    assert loaded.energy(texts).argmin() == 0


def test_router_accepts_wordllama():
    texts = generate_requests("bank", 20) + generate_requests("food", 20)
    labels = ["bank"] * 20 + ["food"] * 20

    table = Router(encoder="wordllama").fit(texts, labels).score_table(texts)

    assert [row["nearest"] for row in table] == labels


def test_reuse_accepts_wordllama():
    assert len(find_reuse([COPIED_PASSAGE], [COPIED_PASSAGE], encoder="wordllama")) == 1
