"""The peer of `recrush filter`. Usage: `python -m benchmarks.fasttext_filter MODEL IN OUT`."""

import sys
from pathlib import Path

import fasttext
import orjson

BATCH_BYTES = 2 << 20


def main(model_path: str, input_path: str, output_path: str) -> None:
    model = fasttext.load_model(model_path)
    with Path(input_path).open("rb") as input_file, Path(output_path).open("wb") as output_file:
        while lines := input_file.readlines(BATCH_BYTES):
            texts = [orjson.loads(line)["text"].lower().replace("\n", " ") + "\n" for line in lines]
            predictions, _ = model.f.multilinePredict(texts, 1, 0.0, "strict")
            output_file.writelines(
                line
                for line, labels in zip(lines, predictions, strict=True)
                if labels[0] == "__label__yes"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
