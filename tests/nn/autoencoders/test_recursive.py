from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import torch

import recrush
from recrush import Autoencoder, RecrushError
from recrush.nn.autoencoders.recursive import RecursiveAutoencoder
from tests.support.autoencoders import TEXTS, collate_texts, get_fitted_autoencoder, get_module

TREES = [
    "(S (NP (DT The) (JJ old) (NN cat)) (VP (VBD sat) (PP (IN on) (NP it))) (. .))",
    "((a dog) (barked (at (the cat))))",
    "(X (X one) (X two))",
    "(S a b (T c d e f g h))",
]


@pytest.fixture(scope="module")
def autoencoder():
    return Autoencoder("recursive", 12, steps=5, settings={"length": 9}, device="cpu").fit(TREES)


@pytest.fixture(scope="module")
def most_frequent_phrase():
    phrases = get_fitted_autoencoder("recursive", "trees").phrases(TEXTS).texts
    return max(set(phrases), key=lambda phrase: (phrases.count(phrase), phrase))


def encode_node_by_node(composer, row):
    """Return the root of one row of a batch, and the error of unfolding all its internal nodes."""
    row = row[row[:, -1] > 0]
    leaves = row[:, :-1]
    heights = (row[:, -1] - 1).tolist()
    errors = []

    def unfold_subtree(vector, subtree):
        if isinstance(subtree, int):
            errors.append((vector - leaves[subtree]).square().sum())
            return
        children = composer.decoders[len(subtree) - 2](vector).tanh().chunk(len(subtree))
        for child, child_subtree in zip(children, subtree, strict=True):
            unfold_subtree(child, child_subtree)

    def encode_span(start, end):
        if end - start == 1:
            return leaves[start], start
        height = max(heights[start : end - 1])
        splits = [index + 1 for index in range(start, end - 1) if heights[index] == height]
        children = [encode_span(*span) for span in pairwise([start, *splits, end])]
        vectors, subtree = zip(*children, strict=True)
        parent = composer.encoders[len(subtree) - 2](torch.cat(vectors)).tanh()
        parent = parent / parent.norm()
        unfold_subtree(parent, subtree)
        return parent, subtree

    root, _ = encode_span(0, len(leaves))
    return root, sum(errors)


def test_batched_unfolding_equals_node_by_node_recursion(autoencoder):
    module = get_module(autoencoder)
    batch = collate_texts(autoencoder, TREES)
    expected_roots, expected_errors = zip(
        *(encode_node_by_node(module.composer, row) for row in batch), strict=True
    )

    node_vectors, trees = module.encode_nodes(batch)
    unfolding = module.composer.unfold_internal_nodes(node_vectors, trees, to_leaves=True)

    assert module.composer.max_arity == 3
    torch.testing.assert_close(node_vectors[trees.roots], torch.stack(expected_roots))
    error = unfolding.terminal.compute_errors(node_vectors).sum()
    torch.testing.assert_close(error, sum(expected_errors))


def test_unfolding_energy_equals_standard_energy_only_for_two_words(autoencoder):
    unfolding = get_module(autoencoder)
    standard = RecursiveAutoencoder(**unfolding.config | {"unfolding": False}).eval()
    standard.load_state_dict(unfolding.state_dict())
    batch = collate_texts(autoencoder, ["one two", "one two three"])

    is_equal = unfolding.compute_energy(batch) == standard.compute_energy(batch)

    assert is_equal.tolist() == [True, False]


def test_phrases_have_the_latents_of_their_subtrees(autoencoder):
    phrases = autoencoder.phrases(["", TREES[1], "word"])

    assert phrases.texts == [
        "a dog barked at the cat",
        "a dog",
        "barked at the cat",
        "at the cat",
        "the cat",
    ]
    assert set(phrases.places) == {1}
    [expected] = autoencoder.encode(["(at (the cat))"])
    np.testing.assert_allclose(phrases.codes[3], expected, atol=1e-6)


def test_phrases_cover_every_chunk_of_a_long_text(autoencoder):
    text = " ".join(f"w{index}" for index in range(20))

    phrases = autoencoder.phrases([text]).texts

    assert len(phrases) == 17
    assert phrases[-1] == "w18 w19"


def test_phrases_error_names_the_supporting_kinds():
    with pytest.raises(RecrushError, match="recursive, bilingual-recursive"):
        get_fitted_autoencoder("vae", "words").phrases(TEXTS)


def test_nearest_phrases_exclude_the_query_and_duplicates(most_frequent_phrase):
    autoencoder = get_fitted_autoencoder("recursive", "trees")

    [neighbors] = autoencoder.nearest_phrases([most_frequent_phrase.upper()], TEXTS, 6)

    assert len({phrase for phrase, _ in neighbors} - {most_frequent_phrase}) == 6


def test_phrases_option_matches_the_python_methods(most_frequent_phrase, run_cli):
    autoencoder = get_fitted_autoencoder("recursive", "trees")
    autoencoder.save("model")
    Path("texts.txt").write_text("\n".join(TEXTS))
    [neighbors] = autoencoder.nearest_phrases([most_frequent_phrase], TEXTS, 5)

    search_result = run_cli(
        "ae", "neighbours", "model", "texts.txt", "--text", most_frequent_phrase, "--phrases"
    )
    encode_result = run_cli("ae", "encode", "model", "texts.txt", "--phrases")

    assert [row["phrase"] for row in search_result.records] == [phrase for phrase, _ in neighbors]
    assert [row["phrase"] for row in encode_result.records] == autoencoder.phrases(TEXTS).texts


def test_encode_returns_unit_vectors_for_words_in_and_outside_the_vector_file(working_directory):
    Path("vectors.txt").write_text("cat 3 0 4\ndog 0 1 0\n")
    Autoencoder("recursive", 4, vectors="vectors.txt", steps=1).fit(TREES).save("model")

    known, unknown = recrush.load("model").encode(["Cat", "zebra"])

    np.testing.assert_allclose(known, [0.6, 0, 0.8, 0], atol=1e-6)
    assert np.linalg.norm(unknown) == pytest.approx(1, abs=1e-6)
