"""Tests of the plagdet metric of the reuse benchmarks."""

import math

import pytest

from benchmarks.reuse.plagdet import Case, compute_plagdet

TRUE_CASE = Case("a", "b", 0, 100, 0, 100)


@pytest.mark.parametrize(
    ("detected_spans", "expected"),
    [
        pytest.param([(0, 100, 0, 100)], 1, id="exact"),
        pytest.param([], 0, id="none"),
        pytest.param([(0, 100, 100, 200)], 0, id="wrong_source_span"),
        pytest.param([(0, 50, 0, 50), (50, 100, 50, 100)], 1 / math.log2(3), id="two_halves"),
        pytest.param([(0, 50, 0, 50)], 2 / 3, id="half"),
        pytest.param([(0, 200, 0, 200)], 2 / 3, id="double"),
    ],
)
def test_plagdet_matches_its_definition(detected_spans, expected):
    detections = [Case("a", "b", *spans) for spans in detected_spans]

    assert compute_plagdet([TRUE_CASE], detections)["plagdet"] == pytest.approx(expected)


def test_plagdet_without_true_cases_penalizes_any_detection():
    assert compute_plagdet([], [])["plagdet"] == 1
    assert compute_plagdet([], [TRUE_CASE])["plagdet"] == 0


def test_recall_counts_each_source_separately():
    true_cases = [TRUE_CASE, TRUE_CASE._replace(source="c")]

    assert compute_plagdet(true_cases, [TRUE_CASE])["recall"] == 0.5
