"""The features to time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.everything import peers
from benchmarks.everything.inputs import InputFactory
from recrush import Autoencoder, Paraphrase, Ranker, Router, Sieve, find_reuse, load

SMALL_COUNT = 100

type TableFactory = Callable[[int], pd.DataFrame]


@dataclass(frozen=True)
class Case:
    """One feature, as a Python call, a command or both.

    Attributes:
        name: The row label in the results.
        large_count: The number of items in the large input.
        extension: The input file's extension, which selects its format.
        create_table: Returns that many items. None stands for a directory of images.
        call: Runs the feature in Python on the input's path.
        command: The arguments of `recrush`, with `{input}` for the input's path.
        peer: Does the same job as `call` without recrush.
        peer_large_count: Replaces `large_count` in the comparison, if the peer is too slow for it.
    """

    name: str
    large_count: int
    extension: str
    create_table: TableFactory | None
    call: Callable[[Path], object] | None = None
    command: str | None = None
    peer: Callable[[Path], object] | None = None
    peer_large_count: int | None = None


def list_cases(inputs: InputFactory) -> list[Case]:
    return [
        *list_filter_cases(inputs),
        *list_text_sieve_cases(inputs),
        *list_anomaly_cases(inputs),
        *list_router_cases(inputs),
        *list_ranker_cases(inputs),
        *list_autoencoder_cases(inputs),
        *list_pair_cases(inputs),
    ]


def list_filter_cases(inputs: InputFactory) -> list[Case]:
    create_case = partial(
        Case,
        call=lambda path: load("sieve").predict(path),
        command="filter sieve {input} -o out.jsonl",
        peer=peers.classify_texts,
    )
    sentences = inputs.create_sentences
    long_documents = partial(inputs.create_documents, sentences_per_document=1000)
    return [
        create_case("filter sentences, JSONL", 1_000_000, ".jsonl", sentences),
        create_case("filter sentences, txt", 200_000, ".txt", sentences),
        create_case("filter sentences, gz", 200_000, ".jsonl.gz", sentences),
        create_case("filter sentences, json", 200_000, ".json", sentences),
        create_case("filter sentences, csv", 200_000, ".csv", sentences),
        create_case("filter sentences, parquet", 200_000, ".parquet", sentences),
        create_case("filter sentences, xlsx", 100_000, ".xlsx", sentences),
        create_case("filter texts of 100 kB", 1000, ".jsonl", long_documents),
    ]


def list_text_sieve_cases(inputs: InputFactory) -> list[Case]:
    def explain_texts(path: Path) -> object:
        sieve = load("sieve")
        return [sieve.explain(text) for text in peers.read_table(path).text]

    sentences = inputs.create_sentences
    scored = inputs.create_scored_sentences
    return [
        Case(
            "find",
            100_000,
            ".txt",
            sentences,
            call=lambda path: Sieve().fit(Path("positives.txt"), unlabeled=path).predict(path),
            command="find {input} -p positives.txt -o out.jsonl",
            peer=peers.find_positives,
        ),
        Case("report", 100_000, ".txt", sentences, command="report sieve {input} -o out.html"),
        Case("explain", 1000, ".txt", sentences, call=explain_texts),
        Case("eval", 100_000, ".csv", scored, command="eval sieve {input} --marked target"),
        Case("cut", 1_000_000, ".jsonl", scored, command="cut {input} --fraction 0.1 -o out.jsonl"),
        Case("export", SMALL_COUNT, ".txt", sentences, command="export sieve -o out.onnx"),
        Case(
            "fit --network conv1d, 50 steps",
            10_000,
            ".txt",
            sentences,
            call=lambda path: Sieve(network="conv1d", steps=50).fit(Path("positives.txt"), path),
            command="fit -p positives.txt -n {input} --network conv1d --steps 50 -o out",
        ),
    ]


def list_anomaly_cases(inputs: InputFactory) -> list[Case]:
    def detect_anomalies(path: Path) -> object:
        return Sieve().fit(unlabeled=path).energy(path)

    def create_row_case(name: str, large_count: int, extension: str, column_count: int) -> Case:
        return Case(
            f"anomalies, {name}",
            large_count,
            extension,
            partial(inputs.create_rows, column_count=column_count),
            call=detect_anomalies,
            command="anomalies {input} --top 100 -o out.jsonl",
            peer=peers.detect_row_anomalies,
        )

    return [
        create_row_case("8 columns, Parquet", 1_000_000, ".parquet", 8),
        create_row_case("8 columns, CSV", 100_000, ".csv", 8),
        create_row_case("300 columns, Parquet", 10_000, ".parquet", 300),
        create_row_case("384-dimensional vectors, npy", 100_000, ".npy", 384),
        Case(
            "anomalies, images",
            300,
            extension="",
            create_table=None,
            call=detect_anomalies,
            command="anomalies {input} -o out.jsonl",
            peer=peers.detect_image_anomalies,
            peer_large_count=100,
        ),
    ]


def list_router_cases(inputs: InputFactory) -> list[Case]:
    return [
        Case(
            "fit a router",
            20_000,
            ".csv",
            inputs.create_sentences,
            call=lambda path: Router().fit(path, "book"),
            command="fit {input} --label book -o out",
            peer=peers.fit_multiclass_classifier,
        ),
        Case(
            "score, a router",
            100_000,
            ".txt",
            inputs.create_sentences,
            call=lambda path: load("router").predict(path),
            command="score router {input} -o out.jsonl",
            peer=peers.classify_texts,
        ),
    ]


def list_ranker_cases(inputs: InputFactory) -> list[Case]:
    questions = inputs.create_questions

    def answer_questions(model_name: str, path: Path) -> object:
        ranker = load(model_name)
        return [ranker.reply(question) for question in peers.read_table(path).question]

    def create_reply_case(model_name: str) -> Case:
        return Case(
            f"rank reply, {model_name}",
            1000,
            ".csv",
            questions,
            call=partial(answer_questions, model_name),
            command=f"rank reply {model_name} {{input}} -o out.jsonl",
            peer=peers.retrieve_answers,
        )

    return [
        Case(
            "rank fit, towers",
            5000,
            ".csv",
            questions,
            call=lambda path: Ranker(towers=True).fit(path),
            command="rank fit {input} --towers -o out",
        ),
        Case(
            "rank fit, 100 steps",
            5000,
            ".csv",
            questions,
            call=lambda path: Ranker(steps=100).fit(path),
            command="rank fit {input} --steps 100 -o out",
        ),
        Case(
            "rank score", 1000, ".csv", questions, command="rank score ranker {input} -o out.jsonl"
        ),
        create_reply_case("ranker"),
        create_reply_case("towers"),
    ]


def list_autoencoder_cases(inputs: InputFactory) -> list[Case]:
    sentences = inputs.create_sentences

    def create_fit_case(kind: str) -> Case:
        return Case(
            f"ae fit, {kind}, 100 steps",
            100_000,
            ".txt",
            sentences,
            call=lambda path: Autoencoder(kind, steps=100).fit(path),
            command=f"ae fit {{input}} --kind {kind} --steps 100 -o out",
        )

    def create_encode_case(kind: str, large_count: int) -> Case:
        return Case(
            f"ae encode, {kind}",
            large_count,
            ".txt",
            sentences,
            call=lambda path: load(kind).encode(path),
            command=f"ae encode {kind} {{input}} -o out.npy",
        )

    return [
        Case(
            "ae fit, linear",
            100_000,
            ".npy",
            partial(inputs.create_rows, column_count=384),
            call=lambda path: Autoencoder("linear").fit(path),
            command="ae fit {input} --kind linear -o out",
            peer=peers.fit_pca,
        ),
        create_fit_case("deep"),
        create_fit_case("vae"),
        Case(
            "ae reconstruct, vae",
            1000,
            ".txt",
            sentences,
            call=lambda path: load("vae").reconstruct(path),
            command="ae reconstruct vae {input} -o out.txt",
        ),
        create_encode_case("deep", 100_000),
        create_encode_case("vae", 50_000),
        create_encode_case("recursive", 10_000),
        Case(
            "ae neighbours",
            100_000,
            ".txt",
            sentences,
            call=lambda path: load("deep").neighbours(["dear"], path),
            command="ae neighbours deep {input} --text dear -o out.jsonl",
            peer=peers.find_neighbors,
        ),
        Case(
            "ae map",
            3000,
            ".txt",
            sentences,
            call=lambda path: load("deep").map(path, "out.html"),
            command="ae map deep {input} -o out.html",
            peer=peers.compute_2d_embedding,
        ),
    ]


def list_pair_cases(inputs: InputFactory) -> list[Case]:
    def mine_translations(path: Path) -> object:
        return load("bivae").mine(peers.read_table(path).en, peers.read_table(path).de)

    return [
        Case(
            "ae pairs",
            100_000,
            ".csv",
            inputs.create_translation_pairs,
            call=lambda path: load("bivae").score_pairs(path),
            command="ae pairs bivae {input} -o out.jsonl",
            peer=peers.encode_pairs,
            peer_large_count=300,
        ),
        Case(
            "ae mine",
            20_000,
            ".csv",
            inputs.create_translation_pairs,
            call=mine_translations,
            peer=peers.encode_pairs,
            peer_large_count=300,
        ),
        Case(
            "paraphrase fit, 50 steps",
            3000,
            ".csv",
            inputs.create_paraphrase_pairs,
            call=lambda path: Paraphrase(steps=50).fit(path),
            command="paraphrase fit {input} --steps 50 -o out",
        ),
        Case(
            "paraphrase score",
            3000,
            ".csv",
            inputs.create_paraphrase_pairs,
            call=lambda path: load("paraphrase").predict(path),
            command="paraphrase score paraphrase {input} -o out.jsonl",
            peer=peers.encode_pairs,
            peer_large_count=200,
        ),
        Case(
            "reuse, all pairs",
            3000,
            ".jsonl",
            partial(inputs.create_documents, sentences_per_document=30),
            call=find_reuse,
            command="reuse {input} -o out.jsonl",
            peer=peers.align_all_pairs,
            peer_large_count=100,
        ),
    ]
