"""Random trees as nested lists."""

from hypothesis import strategies as st

LEAF = "w"
NESTED_TREES = st.recursive(
    st.just(LEAF), lambda children: st.lists(children, min_size=2, max_size=4), max_leaves=20
)


def format_brackets(tree):
    if isinstance(tree, str):
        return tree
    return f"({' '.join(map(format_brackets, tree))})"
