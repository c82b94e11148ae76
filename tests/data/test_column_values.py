import numpy as np
import pytest

from recrush.data.column_parser import parse_column
from recrush.data.column_values import ColumnValues, LocaleFormat, ValueKind


def parse_cells(cells):
    return parse_column(cells, LocaleFormat())


@pytest.mark.parametrize(
    "cells",
    [["Köln", " KO\u0308LN", "köln."], [0.1, float(np.float32(0.1)), "0.10"], [7, "007"]],
)
def test_fingerprint_is_independent_of_storage_format(cells):
    assert len({parse_cells([cell]).compute_fingerprints()[0] for cell in cells}) == 1


def test_fingerprints_distinguish_boolean_letters_and_large_integers():
    cells = [*"xytnf", 2**53 - 1, 2**53 - 2, None]

    assert len(set(parse_cells(cells).compute_fingerprints())) == len(cells)


@pytest.mark.parametrize("cells", [[[1, 2.5], None, [3, 4]], ["[1, 2.5]", "", "[3. 4.]"]])
def test_number_lists_are_vectors(cells):
    expected = [[1, 2.5], [np.nan, np.nan], [3, 4]]

    np.testing.assert_array_equal(parse_cells(cells).vectors, expected)


def test_concatenate_fills_missing_vectors():
    values = ColumnValues.concatenate([parse_cells([None]), parse_cells([[1, 2]])])

    assert values.get_mask(ValueKind.VECTORS).tolist() == [False, True]
