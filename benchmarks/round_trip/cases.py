"""One case of the property test, and what it means for a value to be equal in each format."""

import base64
import datetime as dt
import json
import math
import random
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path

from pyarrow import parquet

from benchmarks.round_trip.files import LIBRARIES_BY_FORMAT, Dialect, read_rows, write_table
from benchmarks.round_trip.tables import generate_table
from recrush.cli import run_command

WRITERS = [(name, library) for name, items in LIBRARIES_BY_FORMAT.items() for library in items]
ROW_COUNTS = (1, 2, 5, 40, 40, 300)
DELIMITERS = {"csv": ",", "tsv": "\t"}
PARSERS = {
    bytes: base64.b64decode,
    Decimal: Decimal,
    dt.date: dt.date.fromisoformat,
    dt.datetime: dt.datetime.fromisoformat,
    dt.time: dt.time.fromisoformat,
    float: float,
}
# Excel keeps 15 significant digits, and times to the millisecond.
EXCEL_RELATIVE_TOLERANCE = 1e-15
EXCEL_TIME_TOLERANCE = dt.timedelta(milliseconds=1)


@dataclass(frozen=True)
class Conversion:
    """The formats of an input and its output."""

    input_format: str
    output_format: str

    def is_equal(self, expected: object, actual: object) -> bool:
        """Return whether the output's value `actual` represents the input's value `expected`."""
        if isinstance(expected, float) and math.isnan(expected):
            return actual is None or str(actual) == "nan"
        if expected in (None, "") and self.output_format in (*DELIMITERS, "xlsx"):
            return actual in (None, "")
        if isinstance(expected, str):
            return actual == expected or self.is_escaped_formula(expected, actual)
        if isinstance(actual, str) and expected is not None:
            # JSON has no type for these, a spreadsheet none for nested values, and Parquet none
            # for a column of mixed types.
            try:
                actual = PARSERS.get(type(expected), json.loads)(actual)
            except ValueError, ArithmeticError:
                return False
            return replace(self, output_format="json").is_equal(expected, actual)
        if isinstance(expected, dict) and isinstance(actual, dict):
            return list(expected) == list(actual) and self.is_equal(
                list(expected.values()), list(actual.values())
            )
        if isinstance(expected, list) and isinstance(actual, list):
            is_same_length = len(expected) == len(actual)
            return is_same_length and all(map(self.is_equal, expected, actual, strict=True))
        if isinstance(expected, bool) != isinstance(actual, bool):
            return False
        # An integer that Excel would round must be written to it as text.
        is_excel = self.input_format == "xlsx" or (
            self.output_format == "xlsx" and not isinstance(expected, int)
        )
        return actual == expected or (is_excel and is_equal_in_excel(expected, actual))

    def is_escaped_formula(self, expected: str, actual: object) -> bool:
        is_escaping = self.output_format in DELIMITERS and self.input_format not in DELIMITERS
        is_formula = expected.lstrip().startswith(tuple("=+-@"))
        return is_escaping and is_formula and actual == f"'{expected}"


def is_equal_in_excel(expected: object, actual: object) -> bool:
    if isinstance(expected, dt.date | dt.time) and isinstance(actual, dt.date | dt.time):
        return abs(to_datetime(expected) - to_datetime(actual)) <= EXCEL_TIME_TOLERANCE
    if isinstance(expected, int | float | Decimal) and isinstance(actual, int | float):
        return math.isclose(expected, actual, rel_tol=EXCEL_RELATIVE_TOLERANCE)
    return False


def to_datetime(value: dt.date | dt.time) -> dt.datetime:
    if isinstance(value, dt.time):
        return dt.datetime.combine(dt.date.min, value)
    return value if isinstance(value, dt.datetime) else dt.datetime.combine(value, dt.time())


def run_case(seed: int, model: Path, directory: Path, row_count: int | None = None) -> list[str]:
    """Filter a random file into its own format and a random one, and return the differences.

    Consecutive seeds cycle through `WRITERS`.
    """
    rng = random.Random(seed)
    input_format, library = WRITERS[seed % len(WRITERS)]
    dialect = Dialect.sample(rng, input_format)
    table = generate_table(rng, input_format, row_count or rng.choice(ROW_COUNTS))
    input_path = directory / f"input.{input_format}"
    write_table(table, input_path, library, dialect, rng)
    expected_rows = read_rows(input_path, dialect)
    assert len(expected_rows) == len(table)

    failures = []
    for output_format in dict.fromkeys([input_format, rng.choice(list(LIBRARIES_BY_FORMAT))]):
        output_path = directory / f"output.{output_format}"
        arguments = ["filter", model, input_path, "--fraction", 1, "-o", output_path]
        if run_command([*map(str, arguments), "--quiet", "--workers", "1"]):
            difference = "the command failed"
        else:
            keeps_delimiter = output_format == input_format
            delimiter = dialect.delimiter if keeps_delimiter else DELIMITERS.get(output_format, ",")
            difference = find_difference(
                Conversion(input_format, output_format), expected_rows, output_path, delimiter
            )
        is_parquet = input_format == output_format == "parquet"
        if is_parquet and not difference:
            difference = find_schema_difference(input_path, output_path)
        if difference:
            failures.append(
                f"seed {seed}, {library} {input_format} to {output_format}: {difference}"
            )
    return failures


def find_difference(
    conversion: Conversion, expected_rows: list[dict], output_path: Path, delimiter: str
) -> str | None:
    try:
        actual_rows = read_rows(output_path, Dialect(delimiter))
    except Exception as error:
        return f"the output is unreadable: {error!r}"
    if len(actual_rows) != len(expected_rows):
        return f"{len(actual_rows)} records, expected {len(expected_rows)}"
    for expected_row, actual_row in zip(expected_rows, actual_rows, strict=True):
        if list(actual_row) != list(expected_row):
            return f"the columns {list(actual_row)}, expected {list(expected_row)}"
        for name, expected in expected_row.items():
            if not conversion.is_equal(expected, actual_row[name]):
                return f"{actual_row[name]!r} in {name!r}, expected {expected!r}"
    return None


def find_schema_difference(input_path: Path, output_path: Path) -> str | None:
    expected, actual = parquet.read_schema(input_path), parquet.read_schema(output_path)
    return None if actual == expected else f"the types {actual.types}, expected {expected.types}"
