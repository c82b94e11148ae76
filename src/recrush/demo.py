"""Find the networking docstrings in Python's standard library. Run: python -m recrush.demo."""

import ast
import random
import sys
import sysconfig
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

from recrush.sieve.estimator import Sieve

POSITIVE_COUNT = 60
MIN_WORD_COUNT = 8
DISPLAYED_COUNT = 10
NETWORKING_MODULES = {
    "asynchat", "asyncore", "cgi", "ftplib", "http", "imaplib", "ipaddress", "nntplib", "poplib",
    "smtpd", "smtplib", "socket", "socketserver", "ssl", "telnetlib", "urllib", "wsgiref", "xmlrpc",
}  # fmt: skip
# Tests and tools are not in every installation.
OPTIONAL_MODULES = {"dist-packages", "idlelib", "lib2to3", "site-packages", "test", "turtledemo"}
# These are partly about networking, so their docstrings have no ground truth.
AMBIGUOUS_MODULES = {"asyncio", "logging", "multiprocessing"}


def iter_docstrings() -> Iterator[tuple[str, str]]:
    """Yield each docstring of at least `MIN_WORD_COUNT` words, with its top-level module."""
    for entry in sorted(Path(sysconfig.get_path("stdlib")).iterdir()):
        if entry.stem in OPTIONAL_MODULES | AMBIGUOUS_MODULES:
            continue
        paths = sorted(entry.glob("*.py")) if entry.is_dir() else [entry]
        for path in paths:
            if path.suffix == ".py":
                yield from ((text, entry.stem) for text in _read_docstrings(path))


def _read_docstrings(path: Path) -> Iterator[str]:
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(path.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            words = (ast.get_docstring(node) or "").split()
            if len(words) >= MIN_WORD_COUNT:
                yield " ".join(words)


def _write_line(text: str) -> None:
    sys.stdout.write(f"{text}\n")


def main() -> None:
    """Fit a sieve on some networking docstrings, and compare its result with the ground truth."""
    modules = dict(iter_docstrings())
    networking = [text for text, module in modules.items() if module in NETWORKING_MODULES]
    positives = random.Random(0).sample(networking, POSITIVE_COUNT)
    corpus = [text for text in modules if text not in positives]
    _write_line(
        f"Searching {len(corpus):,} docstrings for networking, from {POSITIVE_COUNT} positives "
        f"such as\n  {positives[0]:.90}\n"
    )

    start = time.perf_counter()
    sieve = Sieve().fit(positives, unlabeled=corpus)
    ranked = sorted(zip(sieve.energy(corpus), sieve.predict(corpus), corpus, strict=True))
    kept = [text for _, is_kept, text in ranked if is_kept]
    elapsed_seconds = time.perf_counter() - start
    _write_line(f"{sieve}\n\nFound {len(kept):,} in {elapsed_seconds:.1f} s, such as:")
    for text in kept[:: max(1, len(kept) // DISPLAYED_COUNT)]:
        _write_line(f"  {modules[text]:<13}{text:.80}")

    true_positive_count = sum(modules[text] in NETWORKING_MODULES for text in kept)
    hidden_count = len(networking) - POSITIVE_COUNT
    _write_line(
        f"\nGround truth, by module: prevalence {hidden_count / len(corpus):.1%}, "
        f"precision {true_positive_count / max(len(kept), 1):.0%}, "
        f"recall {true_positive_count / hidden_count:.0%}."
    )


if __name__ == "__main__":
    main()
