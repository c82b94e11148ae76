"""Random tables, with the values that readers and writers most often change."""

import datetime as dt
import random
import struct
from decimal import Decimal

import pyarrow as pa

SENTENCE = "please check the balance of my savings account and transfer a loan payment today"
WORDS = SENTENCE.split()
FRAGMENTS = [
    *["", " ", ",", ";", "|", "\t", '"', '""', '"quoted"', "'", "\\", '\\"', "\n", "\r\n", "\r"],
    *["\n\n", "#", "é", "日本語", "🙂", "\u2028", "\x85", "\xa0", "{", "=1+1", "-", "@home"],
]
CODES = ["007", "1.10", "1e5", "+49", "NA", "null", "nan", "true", "2024-01-02", "text", "#N/A"]
COLUMN_NAMES = ["id", "Zip code", "größe", "a.b", "x, y", 'say "hi"', "2024", "note", "energy"]


def generate_string(rng: random.Random) -> str:
    return "".join(rng.choices(FRAGMENTS + CODES + WORDS, k=rng.randint(0, 4)))


def generate_text(rng: random.Random, fragments: list[str]) -> str:
    words = rng.choices(WORDS, k=rng.randint(5, 12))
    for _ in range(rng.choice([0, 0, 1, 3])):
        words.insert(rng.randint(0, len(words)), rng.choice(fragments))
    return " ".join(words)


def generate_float(rng: random.Random) -> float:
    [any_float] = struct.unpack("d", rng.randbytes(8))
    return rng.choice([round(rng.uniform(-99, 99), 2), rng.random(), 3.0, any_float, float("inf")])


def generate_timestamp(rng: random.Random) -> dt.datetime:
    microseconds = rng.choice([0, rng.randrange(10**6)])
    return dt.datetime(1850, 1, 1) + dt.timedelta(0, rng.randrange(10**10), microseconds)


def generate_excel_timestamp(rng: random.Random) -> dt.datetime:
    """Excel has no dates before 1900, and its writers disagree about how to store them."""
    return generate_timestamp(rng) + dt.timedelta(days=20_000)


def generate_struct(rng: random.Random) -> dict[str, object]:
    return {"flag": rng.choice([True, None]), "sizes": [rng.random()], "name": rng.choice(CODES)}


FLAT_GENERATORS = [
    (pa.string(), generate_string),
    (pa.string(), lambda rng: rng.choice(CODES)),
    (pa.dictionary(pa.int8(), pa.string()), lambda rng: rng.choice(CODES)),
    (pa.int64(), lambda rng: rng.randint(-9, 999)),
    (pa.int64(), lambda rng: rng.randrange(-(2**63), 2**63)),
    (pa.uint64(), lambda rng: rng.randrange(2**64)),
    (pa.float64(), generate_float),
    (pa.bool_(), lambda rng: rng.random() < 0.5),
    (pa.decimal128(30, 8), lambda rng: Decimal(rng.choice([0, rng.getrandbits(80)])).scaleb(-8)),
    (pa.date32(), lambda rng: generate_excel_timestamp(rng).date()),
    (pa.timestamp("us"), generate_excel_timestamp),
]
NESTED_GENERATORS = [
    (pa.list_(pa.string()), lambda rng: [generate_string(rng) for _ in range(rng.randrange(3))]),
    (pa.list_(pa.int64()), lambda rng: [rng.choice([None, 2**62 + 1])] * rng.randrange(3)),
    (pa.array([generate_struct(random.Random(1)) | {"flag": True}]).type, generate_struct),
]
PARQUET_GENERATORS = [
    (pa.binary(), lambda rng: rng.randbytes(rng.randint(1, 9))),
    (pa.timestamp("us", "Asia/Kolkata"), generate_timestamp),
    (pa.list_(pa.timestamp("us", "UTC")), lambda rng: [generate_timestamp(rng)]),
    (pa.timestamp("us"), generate_timestamp),
    (pa.float32(), lambda rng: rng.random()),
    (pa.time64("us"), lambda rng: generate_timestamp(rng).time()),
]
GENERATORS_BY_FORMAT = {
    "csv": FLAT_GENERATORS,
    "tsv": FLAT_GENERATORS,
    "xlsx": FLAT_GENERATORS,
    "json": FLAT_GENERATORS + NESTED_GENERATORS,
    "jsonl": FLAT_GENERATORS + NESTED_GENERATORS,
    "parquet": FLAT_GENERATORS + NESTED_GENERATORS + PARQUET_GENERATORS,
}


def generate_table(rng: random.Random, file_format: str, row_count: int) -> pa.Table:
    """Return the column "text", and up to five others of types that `file_format` can hold."""
    # Few distinct fragments make it probable that one first occurs late in the file.
    fragments = rng.sample(FRAGMENTS, rng.choice([1, 2, len(FRAGMENTS)]))
    plain_count = rng.choice([0, 0, row_count * 3 // 4])
    texts = [
        generate_text(rng, fragments if index >= plain_count else [""])
        for index in range(row_count)
    ]
    columns = [("text", pa.array(texts))]
    for name in rng.sample(COLUMN_NAMES, rng.randint(0, 5)):
        data_type, generate_value = rng.choice(GENERATORS_BY_FORMAT[file_format])
        null_fraction = rng.choice([0, 0, 0.2, 0.99])
        values = [None if rng.random() < null_fraction else generate_value(rng) for _ in texts]
        columns.append((name, pa.array(values, data_type)))
    rng.shuffle(columns)
    return pa.table(dict(columns))
