import time

import pytest

from recrush.data.text_cleaning import clean_text
from recrush.nn.subwords.encoder import SubwordEncoder


@pytest.mark.parametrize("unit", ["<a ", "<script>", "<!--", "](", "&", "a", " ", "中"])
def test_encode_takes_linear_time_on_pathological_text(unit):
    start_time = time.process_time()

    SubwordEncoder().encode([clean_text(unit * 300_000)])

    assert time.process_time() - start_time < 3
