"""Writers of the inputs, and readers of inputs and outputs that share no code with recrush."""

import csv
import json
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
from openpyxl.utils.escape import unescape
from pyarrow import parquet

QUOTING_STYLES = {
    csv.QUOTE_MINIMAL: "necessary",
    csv.QUOTE_ALL: "always",
    csv.QUOTE_NONNUMERIC: "non_numeric",
}
LIBRARIES_BY_FORMAT = {
    "csv": ["pandas", "polars", "csv"],
    "tsv": ["pandas", "polars", "csv"],
    "jsonl": ["pandas", "polars"],
    "json": ["pandas", "polars"],
    "parquet": ["pandas", "polars"],
    "xlsx": ["pandas", "polars"],
}


@dataclass(frozen=True)
class Dialect:
    """How a CSV or TSV file is written."""

    delimiter: str
    quoting: int = csv.QUOTE_MINIMAL
    line_terminator: str = "\r\n"
    encoding: str = "utf-8-sig"

    @classmethod
    def sample(cls, rng: random.Random, file_format: str) -> Dialect:
        return cls(
            "\t" if file_format == "tsv" else rng.choice(",,;|\t"),
            rng.choice([csv.QUOTE_MINIMAL, *QUOTING_STYLES]),
            rng.choice(["\n", "\r\n"]),
            rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16"]),
        )


def write_table(
    table: pa.Table, path: Path, library: str, dialect: Dialect, rng: random.Random
) -> None:
    if library == "polars":
        write_with_polars(pl.from_arrow(table), path, dialect, rng)
    elif library == "pandas":
        write_with_pandas(table, path, dialect, rng)
    else:
        with path.open("w", encoding=dialect.encoding, newline="") as file:
            writer = csv.writer(
                file,
                delimiter=dialect.delimiter,
                quoting=dialect.quoting,
                lineterminator=dialect.line_terminator,
            )
            writer.writerows([table.column_names, *(row.values() for row in table.to_pylist())])


def write_with_pandas(table: pa.Table, path: Path, dialect: Dialect, rng: random.Random) -> None:
    frame = table.to_pandas(
        types_mapper={pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}.get
    )
    match path.suffix:
        case ".parquet":
            frame.to_parquet(path, row_group_size=rng.choice([None, 7 + len(frame) // 5]))
        case ".xlsx":
            options = {"options": {"strings_to_formulas": False}}
            frame.to_excel(path, index=False, engine="xlsxwriter", engine_kwargs=options)
        case ".json" | ".jsonl":
            frame.to_json(
                path,
                orient="records",
                lines=path.suffix == ".jsonl",
                indent=rng.choice([None, 2]) if path.suffix == ".json" else None,
                force_ascii=rng.random() < 0.5,
                date_format="iso",
            )
        case _:
            frame.to_csv(
                path,
                index=False,
                sep=dialect.delimiter,
                quoting=dialect.quoting,
                lineterminator=dialect.line_terminator,
                encoding=dialect.encoding,
            )


def write_with_polars(
    frame: pl.DataFrame, path: Path, dialect: Dialect, rng: random.Random
) -> None:
    match path.suffix:
        case ".parquet":
            frame.write_parquet(path, row_group_size=rng.choice([None, 7 + len(frame) // 5]))
        case ".xlsx":
            frame.write_excel(path)
        case ".json":
            frame.write_json(path)
        case ".jsonl":
            frame.write_ndjson(path)
        case _:
            text = frame.write_csv(
                separator=dialect.delimiter,
                quote_style=QUOTING_STYLES[dialect.quoting],
                line_terminator=dialect.line_terminator,
            )
            path.write_bytes(text.encode(dialect.encoding))


def read_rows(path: Path, dialect: Dialect) -> list[dict[str, Any]]:
    match path.suffix:
        case ".parquet":
            return parquet.read_table(path).to_pylist()
        case ".json":
            return json.loads(path.read_bytes())
        case ".jsonl":
            return list(map(json.loads, path.read_bytes().splitlines()))
        case ".xlsx":
            header, *rows = openpyxl.load_workbook(path, data_only=True).active.values
            rows = [list(map(unescape_cell, row)) for row in rows]
        case _:
            with path.open(encoding=dialect.encoding, newline="") as file:
                header, *rows = csv.reader(file, delimiter=dialect.delimiter, strict=True)
    return [dict(zip(header, row, strict=True)) for row in rows]


def unescape_cell(value: object) -> object:
    """Decode escapes such as _x000D_, which openpyxl leaves in the strings that it reads."""
    return unescape(value) if isinstance(value, str) else value
