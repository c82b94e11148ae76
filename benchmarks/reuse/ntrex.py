"""Translated passages in NTREX's articles, and false matches between articles on one topic."""

import argparse
import math
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks import harness
from benchmarks.autoencoders.common import fit_bilingual_autoencoder, parse_arguments
from benchmarks.reuse import common
from benchmarks.reuse.plagdet import Case, compute_plagdet
from recrush import find_reuse

SIMILAR_PAIR_COUNT = 100
QUOTATION_MARKS = frozenset('"“”„«')


def replace_newlines(texts: dict[str, str], separator: str) -> dict[str, str]:
    return {name: text.replace("\n", separator) for name, text in texts.items()}


def evaluate_translated_passages(
    args: argparse.Namespace, corpus_directory: Path, language: str
) -> dict[tuple[str, str, str], dict[str, float]]:
    """Return the metrics for each encoder, with and without line breaks."""
    suspects = common.read_texts(corpus_directory / f"susp-{language}")
    sources = common.read_texts(corpus_directory / "src")
    true_cases = common.load_ntrex_cases(corpus_directory, language)
    encoders = {"default": None, "bivae": fit_bilingual_autoencoder(args, language, "bivae")}
    rows = {}
    for encoder_name, encoder in encoders.items():
        for layout, separator in (("lines", "\n"), ("no lines", " ")):
            suspect_texts = replace_newlines(suspects, separator)
            source_texts = replace_newlines(sources, separator)
            start_time = time.process_time()
            matches = find_reuse(suspect_texts, source_texts, encoder=encoder, cache=False)
            detections = [Case.from_match(match) for match in matches]
            row = compute_plagdet(true_cases, detections)
            row["seconds"] = time.process_time() - start_time
            for index, split in enumerate(common.SPLITS):
                split_suspects = list(suspects)[index::2]
                row[split] = compute_plagdet(
                    [case for case in true_cases if case.suspect in split_suspects],
                    [case for case in detections if case.suspect in split_suspects],
                )["plagdet"]
            rows[language, encoder_name, layout] = row
    return rows


def find_similar_pairs(texts: pd.Series) -> set[tuple[str, str]]:
    """Return the index labels of the pairs of `texts` with the highest tf-idf similarity."""
    vectors = TfidfVectorizer(stop_words="english", sublinear_tf=True).fit_transform(texts)
    similarities = np.triu((vectors @ vectors.T).toarray(), 1)
    flat_indices = np.argsort(-similarities.ravel())[:SIMILAR_PAIR_COUNT]
    row_indices, column_indices = np.unravel_index(flat_indices, similarities.shape)
    return set(zip(texts.index[row_indices], texts.index[column_indices], strict=True))


def count_false_matches(data_directory: Path) -> pd.DataFrame:
    """Count matched pairs of distinct articles. Some report one event, with the same quotations."""
    table = pd.read_parquet(data_directory / "parallel/ntrex.parquet")
    articles = table.groupby("document")[["en", "de", "ru"]].agg("\n".join)
    similar_pairs = find_similar_pairs(articles.en)
    other_pair_count = math.comb(len(articles), 2) - SIMILAR_PAIR_COUNT
    counts = {}
    for language in ("en", "de", "ru"):
        result = find_reuse(articles[language].to_dict(), articles.en.to_dict(), cache=False)
        matches = [match for match in result if match.suspect < match.source]
        matched_pairs = {(match.suspect, match.source) for match in matches}
        unquoted_pairs = {
            (match.suspect, match.source)
            for match in matches
            if QUOTATION_MARKS.isdisjoint(match.source_text)
        }
        counts[language] = {
            f"of the {SIMILAR_PAIR_COUNT} most similar": len(matched_pairs & similar_pairs),
            "of those, by a match with no quotation": len(unquoted_pairs & similar_pairs),
            f"of the other {other_pair_count:,}": len(matched_pairs - similar_pairs),
        }
    return pd.DataFrame(counts)


def main() -> None:
    args = parse_arguments(__doc__)
    rows = {}
    with common.extract_corpus(args.data, "ntrex-cross") as corpus_directory:
        for language in ("de", "ru"):
            rows |= evaluate_translated_passages(args, corpus_directory, language)
    harness.print_table("Translated passages", pd.DataFrame(rows).T)
    harness.print_table(
        "Pairs of articles with a match, by the suspect's language", count_false_matches(args.data)
    )


if __name__ == "__main__":
    main()
