import numpy as np
import pytest

from recrush.inference.text.class_weights import ClassPattern, TermRows

OFFSETS = np.array([0, 2, 2, 3], np.uint32)
CLASS_INDICES = np.array([0, 2, 1], np.uint16)


def test_add_product_skips_unknown_terms():
    values = np.array([1, 5, 2, 3], np.float32)
    rows = TermRows(np.array([0, 3, 4]), np.array([0, -1, 2, 1], np.int32), values)
    output = np.ones((2, 3), np.float32)

    ClassPattern(3, OFFSETS, CLASS_INDICES).add_product(rows, np.float32([10, 20, 30]), output)

    assert output.tolist() == [[11, 61, 21], [1, 1, 1]]


@pytest.mark.parametrize(
    ("class_count", "offsets"),
    [
        (2, OFFSETS),
        (3, OFFSETS[:-1]),
        (3, OFFSETS[:0]),
        (3, np.array([0, 9, 2, 3], np.uint32)),
        (3, np.array([-1, 2, 2, 3])),
    ],
)
def test_pattern_rejects_indices_out_of_range(class_count, offsets):
    with pytest.raises(ValueError, match="out of range"):
        ClassPattern(class_count, offsets, CLASS_INDICES)
