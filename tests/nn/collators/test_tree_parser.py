from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recrush import RecrushError
from recrush.nn.collators.tree_parser import ParseTree, parse_tree
from tests.support.trees import LEAF, NESTED_TREES, format_brackets


def assert_is_well_formed(tree, max_arity):
    assert len(tree.words) == len(tree.heights)
    assert tree.arity <= max_arity
    assert all(tree.heights[:-1])
    assert not any(tree.heights[-1:])


def parse_or_reject(text, max_arity):
    """Return the tree, None for plain text, or the error."""
    try:
        return parse_tree(text, max_arity, allow_single_word=True)
    except RecrushError as error:
        return error


@given(NESTED_TREES, st.integers(2, 4))
def test_parse_tree_accepts_every_balanced_tree(nested_tree, max_arity):
    text = format_brackets([[nested_tree]])

    tree = parse_tree(text, max_arity)

    assert tree.words == [LEAF] * text.count(LEAF)
    assert_is_well_formed(tree, max_arity)


@given(st.text("() XaN-", max_size=14), st.integers(2, 4))
def test_parse_tree_returns_a_tree_only_for_balanced_text(text, max_arity):
    result = parse_or_reject(text, max_arity)

    if isinstance(result, ParseTree):
        assert text.count("(") == text.count(")")
        assert_is_well_formed(result, max_arity)
    elif isinstance(result, RecrushError):
        # Only text that starts like a labeled tree may be rejected.
        assert text.strip().startswith("(")
        assert text.count("(") >= 2


def test_parse_tree_accepts_exactly_the_balanced_token_sequences():
    accepted_count = 0
    for tokens in product(["(", ")", "a"], repeat=6):
        depths = [tokens[:end].count("(") - tokens[:end].count(")") for end in range(1, 7)]
        is_tree = min(depths[:-1]) > 0 and depths[-1] == 0 and tokens.count("(") > 1

        tree = parse_tree(" ".join(tokens), max_arity=2)

        assert (tree is not None) == is_tree
        accepted_count += is_tree
    assert accepted_count == 8


@pytest.mark.parametrize(
    "text",
    [
        "(3 (2 a) (4 (2 b) (4 c)))",
        "( (S (NP (DT a)) (VP (-NONE- *T*-1) (V b) (NP (N c)))) )",
        "(ROOT\n  (S a\n    (VP b c)))",
        "(a (b c))",
    ],
)
def test_parse_tree_ignores_labels_traces_and_whitespace(text):
    assert parse_tree(text) == ParseTree(words=["a", "b", "c"], heights=[2, 1, 0], arity=2)


@pytest.mark.parametrize(
    "text", ["(see page 4)", "(a) or (b)", "(A joke)", "it (really (is)) so", "(so (it goes"]
)
def test_parse_tree_returns_none_for_plain_text(text):
    assert parse_tree(text) is None


def test_parse_tree_accepts_a_labeled_word_if_allowed():
    assert parse_tree("(A joke)", allow_single_word=True) == ParseTree(["joke"], [0], 0)


def test_parse_tree_raises_for_an_unbalanced_labeled_tree():
    with pytest.raises(RecrushError, match="do not match"):
        parse_tree("(S (NP a) (VP b)")


def test_parse_tree_unescapes_treebank_tokens():
    assert parse_tree("(X (X -LRB-) (X 2\xa01\\/2))").words == ["(", "2\xa01/2"]


def test_parse_tree_handles_nesting_beyond_the_recursion_limit():
    assert len(parse_tree("(a " * 20_000 + ")" * 20_000).words) == 20_000
