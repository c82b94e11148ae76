"""A small corpus file and a file of positives, for tests of commands."""

from pathlib import Path

from tests.support.corpus import generate_corpus, generate_requests

TEXTS, IS_POSITIVE = generate_corpus(60, 340, seed=2)
# A parser and a writer would change the spacing and the trailing zero of the price.
LINES = [
    f'{{"id":"{index:04}", "price": 1.10, "text": "{text}"}}\n' for index, text in enumerate(TEXTS)
]


def write_corpus_files():
    """Write corpus.jsonl and positives.txt to the working directory."""
    Path("corpus.jsonl").write_text("".join(LINES))
    Path("positives.txt").write_text("\n".join(generate_requests("bank", 40, 9)))


def select_lines(mask):
    """Return the content of corpus.jsonl where `mask` is true."""
    return "".join(line for line, is_selected in zip(LINES, mask, strict=True) if is_selected)
