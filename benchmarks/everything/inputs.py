"""Inputs of any size, from data that no default was tuned on, and the models that they need."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks import peers
from recrush import Autoencoder, Paraphrase, Ranker, Router, Sieve

LATENT_FACTOR_COUNT = 6
WRITERS = {
    ".txt": lambda table, path: path.write_text("\n".join(table.text)),
    ".jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    ".gz": lambda table, path: table.to_json(
        path, orient="records", lines=True, compression={"method": "gzip", "compresslevel": 1}
    ),
    ".json": lambda table, path: table.to_json(path, orient="records"),
    ".csv": lambda table, path: table.to_csv(path, index=False),
    ".parquet": lambda table, path: table.to_parquet(path, index=False),
    ".xlsx": lambda table, path: table.to_excel(path, index=False, engine="xlsxwriter"),
    ".npy": lambda table, path: np.save(path, table.to_numpy()),
}


def write_table(table: pd.DataFrame, path: Path) -> None:
    WRITERS[path.suffix](table, path)


@dataclass
class InputFactory:
    data_directory: Path

    @cached_property
    def books(self) -> pd.DataFrame:
        table = pd.read_parquet(self.data_directory / "books/books.parquet")
        return table.sample(frac=1, random_state=0)

    @cached_property
    def captions(self) -> pd.DataFrame:
        return pd.read_parquet(self.data_directory / "parallel/multi30k.parquet")[["en", "de"]]

    def create_sentences(self, count: int) -> pd.DataFrame:
        """Return sentences of novels and their books. An appended index keeps repeats distinct."""
        rows = self.books.iloc[np.arange(count) % len(self.books)].reset_index()
        return pd.DataFrame({"text": rows.text + " " + rows.index.astype(str), "book": rows.book})

    def create_documents(self, count: int, sentences_per_document: int) -> pd.DataFrame:
        sentences = self.create_sentences(count * sentences_per_document).text.to_numpy(object)
        groups = sentences.reshape(count, sentences_per_document)
        return pd.DataFrame({"text": [" ".join(group) for group in groups]})

    def create_scored_sentences(self, count: int) -> pd.DataFrame:
        energies = np.random.default_rng(0).random(count)
        return self.create_sentences(count).assign(energy=energies, target=energies < 0.2)

    def create_translation_pairs(self, count: int) -> pd.DataFrame:
        return self.captions.iloc[np.arange(count) % len(self.captions)]

    def create_paraphrase_pairs(self, count: int) -> pd.DataFrame:
        table = pd.read_parquet(self.data_directory / "reuse/pan10-sentences.parquet")
        return table.sample(frac=1, random_state=0)[["text_a", "text_b", "label"]][:count]

    def create_questions(self, count: int) -> pd.DataFrame:
        texts = self.create_sentences(2 * count).text
        return pd.DataFrame({"question": texts[::2].to_numpy(), "answer": texts[1::2].to_numpy()})

    def create_rows(self, count: int, column_count: int) -> pd.DataFrame:
        """Return a low-rank table with Gaussian noise."""
        rng = np.random.default_rng(0)
        factors = rng.normal(size=(count, LATENT_FACTOR_COUNT))
        signal = factors @ rng.normal(size=(LATENT_FACTOR_COUNT, column_count))
        values = (signal + rng.normal(size=signal.shape) / 3).astype(np.float32)
        return pd.DataFrame(values.round(3)).add_prefix("measure ")

    def write_images(self, count: int, directory: Path) -> None:
        directory.mkdir()
        images = np.load(self.data_directory / "cifar100/cifar100-12.npz")["x_train"]
        for index in range(count):
            Image.fromarray(images[index]).resize((400, 300)).save(directory / f"{index}.jpg")

    def write_models(self) -> None:
        """Save models in the working directory. Few steps suffice, as only speed is measured."""
        corpus = self.create_sentences(10_000)
        positives = self.captions.en[:500].tolist()
        Path("positives.txt").write_text("\n".join(positives))
        Sieve().fit(positives, unlabeled=corpus.text).save("sieve")
        peers.train_fasttext(positives, corpus.text.tolist(), seed=0).save_model("fasttext.bin")
        Router().fit(corpus.text, corpus.book).save("router")
        Ranker(steps=20).fit(self.create_questions(2000)).save("ranker")
        Ranker(towers=True, steps=20).fit(self.create_questions(2000)).save("towers")
        for kind in ("deep", "vae", "recursive"):
            Autoencoder(kind, steps=20).fit(corpus.text).save(kind)
        Autoencoder("bivae", steps=60).fit(self.captions).save("bivae")
        Paraphrase(steps=20).fit(self.create_paraphrase_pairs(500)).save("paraphrase")
