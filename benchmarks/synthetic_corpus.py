"""JSONL corpora of any size, for timing."""

from pathlib import Path

import numpy as np
import orjson


def write_corpus(
    path: Path, texts: list[str], size_range: tuple[int, int], megabytes: float
) -> None:
    """Write documents of randomly sampled `texts`, with log-uniform sizes in `size_range`."""
    rng = np.random.default_rng(0)
    mean_length = np.mean([len(text) for text in texts])
    with path.open("wb") as file:
        while file.tell() < megabytes * 1e6:
            document_size = np.exp(rng.uniform(*np.log(size_range)))
            text_count = max(1, round(document_size / mean_length))
            text = "\n".join(texts[index] for index in rng.integers(len(texts), size=text_count))
            file.write(orjson.dumps({"id": file.tell(), "text": text}) + b"\n")
