"""Translation retrieval: among Tatoeba's 1,000 sentences, and for words in MUSE's dictionaries."""

import time
from collections.abc import Callable

import numpy as np
import pandas as pd
from sentence_transformers import SentenceTransformer
from torch import Tensor

from benchmarks import harness
from benchmarks.autoencoders import common
from recrush import Autoencoder
from recrush.base import get_fitted_state
from recrush.features.neighbors import compute_hubness, find_nearest_neighbors

TATOEBA_CODES = {"de": "deu", "ru": "rus"}
REPETITION_COUNT = 3


def evaluate_sentence_retrieval(queries: Tensor, targets: Tensor) -> dict[str, float]:
    """Return how often a query's nearest target is the one with the same index."""

    def compute_accuracy(hubness: np.ndarray | None) -> float:
        _, indices = find_nearest_neighbors(queries.numpy(), targets.numpy(), 1, hubness)
        return float((indices[:, 0] == np.arange(len(queries))).mean())

    return {
        "cosine": compute_accuracy(None),
        "hubness corrected": compute_accuracy(compute_hubness(targets.numpy(), queries.numpy())),
    }


def evaluate_word_retrieval(
    autoencoder: Autoencoder, dictionary: pd.DataFrame, language: str
) -> dict[str, float]:
    translations = dictionary.query("split == 'test'").groupby("en")[language].agg(set)
    neighbors_by_word = autoencoder.nearest_words(list(translations.index), 5, language="en")
    is_correct = np.array(  # (word, neighbor)
        [
            [word in expected for word, _ in neighbors]
            for neighbors, expected in zip(neighbors_by_word, translations, strict=True)
        ]
    )
    return {"words, top 1": is_correct[:, 0].mean(), "words, top 5": is_correct.any(1).mean()}


def measure_throughput(encode: Callable[[list[str]], object], texts: list[str]) -> float:
    """Return the sentences per CPU second of the fastest repetition."""
    seconds = []
    for _ in range(REPETITION_COUNT):
        start_time = time.process_time()
        encode(texts)
        seconds.append(time.process_time() - start_time)
    return len(texts) / min(seconds)


def main() -> None:
    args = common.parse_arguments(__doc__)
    tatoeba = pd.read_parquet(args.data / "parallel/tatoeba-retrieval.parquet")
    minilm = SentenceTransformer(common.MULTILINGUAL_MINILM, device="cpu")
    for language, tatoeba_code in TATOEBA_CODES.items():
        pairs = tatoeba[tatoeba.lang == tatoeba_code]
        foreign_texts = pairs.text.tolist()
        english_texts = pairs.en.tolist()
        dictionary = pd.read_parquet(args.data / f"dictionaries/en-{language}.parquet")

        row = evaluate_sentence_retrieval(
            minilm.encode(foreign_texts, convert_to_tensor=True, normalize_embeddings=True),
            minilm.encode(english_texts, convert_to_tensor=True, normalize_embeddings=True),
        )
        row["sentences/s"] = measure_throughput(minilm.encode, foreign_texts + english_texts)
        rows = {"multilingual MiniLM": row}
        for variant in common.BILINGUAL_VARIANTS:
            model = common.fit_bilingual_autoencoder(args, language, variant)
            state = get_fitted_state(model)
            row = evaluate_sentence_retrieval(
                state.normalize_latents(model.encode(foreign_texts, language=language)),
                state.normalize_latents(model.encode(english_texts, language="en")),
            )
            row |= evaluate_word_retrieval(model, dictionary, language)
            row["sentences/s"] = measure_throughput(model.encode, foreign_texts + english_texts)
            rows[variant] = row
        harness.print_table(f"{language} and en", pd.DataFrame(rows).T)


if __name__ == "__main__":
    main()
