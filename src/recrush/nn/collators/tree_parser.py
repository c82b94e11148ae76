"""A parser for bracketed trees, such as (S (NP the cat) (VP sat)) or ((the cat) sat)."""

import re
from typing import NamedTuple

from recrush.errors import RecrushError

MAX_ARITY = 4
_TOKEN_PATTERN = re.compile(r"[()]|[^()\s](?:[^()\s]|\xa0)*")
_LABEL = r"[^()\sa-z]++"
_LABEL_PATTERN = re.compile(_LABEL)
_LABELED_TREE_PATTERN = re.compile(rf"(?:\(\s*)?\({_LABEL}\s+\({_LABEL}\s")
_SINGLE_WORD_TREE_PATTERN = re.compile(rf"\({_LABEL}\s+[^()\s]+\s*\)")
_TRACE_LABEL = "-NONE-"  # the Penn Treebank's label of empty elements
_ESCAPES = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}


class ParseTree(NamedTuple):
    """A tree, encoded by the height of the lowest common ancestor of each adjacent word pair."""

    words: list[str]
    heights: list[int]  # of the gap after each word, and 0 after the last word
    arity: int  # the maximum number of children of a node


class _Subtree(NamedTuple):
    height: int
    last_word_index: int


def parse_tree(
    text: str, max_arity: int = MAX_ARITY, *, allow_single_word: bool = False
) -> ParseTree | None:
    """Return the tree in `text`, or None if it is plain text.

    Args:
        text: A tree has nested brackets.
        max_arity: A node with more children is binarized, branching to the right.
        allow_single_word: Whether a label and one word, such as (NN cat), also form a tree.

    Raises:
        RecrushError: If `text` starts like a labeled tree but is not exactly one tree.
    """
    text = text.strip()
    if not text.startswith("("):
        return None
    is_single_word = allow_single_word and _SINGLE_WORD_TREE_PATTERN.fullmatch(text)
    if "(" not in text[1:] and not is_single_word:
        return None
    tree = _build_tree(_remove_labels(_TOKEN_PATTERN.findall(text)), max_arity)
    if tree is None and _LABELED_TREE_PATTERN.match(text):
        raise RecrushError(
            f"The brackets of the tree {text!r:.60} do not match. Each record must contain "
            "exactly one complete tree."
        )
    return tree


def _build_tree(tokens: list[str], max_arity: int) -> ParseTree | None:
    """Return the tree, or None unless the first bracket is closed by the last token."""
    words: list[str] = []
    heights: list[int] = []
    stack: list[list[_Subtree]] = [[]]  # the children of each open bracket
    tree_arity = 0
    for index, token in enumerate(tokens):
        if index > 0 and len(stack) == 1:
            return None
        if token == "(":
            stack.append([])
        elif token == ")":
            children = stack.pop()
            arity = len(children) if len(children) <= max_arity else 2
            if len(children) > 1:
                tree_arity = max(tree_arity, arity)
                _merge_children(children, arity, heights)
            stack[-1] += children
        else:
            stack[-1].append(_Subtree(0, len(words)))
            words.append(_ESCAPES.get(token, token).replace("\\/", "/").replace("\\*", "*"))
            heights.append(0)
    return ParseTree(words, heights, tree_arity) if len(stack) == 1 else None


def _merge_children(children: list[_Subtree], arity: int, heights: list[int]) -> None:
    """Reduce `children` to one subtree in place, from the right, and record the gap heights."""
    while len(children) > 1:
        siblings = children[-arity:]
        height = 1 + max(siblings).height
        for sibling in siblings[:-1]:
            heights[sibling.last_word_index] = height
        children[-arity:] = [_Subtree(height, siblings[-1].last_word_index)]


def _remove_labels(tokens: list[str]) -> list[str]:
    """Remove the labels and the traces if the tree is labeled.

    In a labeled tree, every bracket except possibly the outermost starts with a token that has no
    lowercase letter.
    """
    label_indices = [index + 1 for index, token in enumerate(tokens[:-2]) if token == "("]
    if tokens[1] == "(":
        label_indices = label_indices[1:]
    is_labeled = all(
        _LABEL_PATTERN.fullmatch(tokens[index]) and tokens[index + 1] != ")"
        for index in label_indices
    )
    if not is_labeled:
        return tokens
    trace_indices = [index + 1 for index in label_indices if tokens[index] == _TRACE_LABEL]
    removed_indices = {*label_indices, *trace_indices}
    return [token for index, token in enumerate(tokens) if index not in removed_indices]
