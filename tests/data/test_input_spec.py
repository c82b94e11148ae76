import pytest

from recrush import RecrushError
from recrush.data.input_spec import InputSpec
from recrush.io.batch import BATCH_ROWS


@pytest.mark.parametrize("spec", [InputSpec(), InputSpec(fields=["body"])], ids=["plain", "field"])
@pytest.mark.parametrize(
    "texts",
    [[], ["one"], ["one", ""], ["one", None], ["one"] * (BATCH_ROWS + 1)],
    ids=["no text", "one text", "empty text", "missing text", "two batches"],
)
def test_list_gives_the_same_batches_as_an_iterator(spec, texts):
    assert list(spec.iter_items(texts)) == list(spec.iter_items(iter(texts)))


def test_list_of_texts_and_numbers_is_rejected():
    with pytest.raises(RecrushError, match="Expected texts"):
        list(InputSpec().iter_items(["one", 2]))
