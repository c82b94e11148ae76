"""Arbitrary records as input to the dialogue extractor."""

from hypothesis import given
from hypothesis import strategies as st

from recrush import RecrushError
from recrush.data.dataset import RecordDataset
from recrush.data.dialogues import DialogueFormat
from recrush.io.readers.in_memory import create_sources

FIELD_NAMES = st.sampled_from(
    "role content messages question answer label from value text chat_id".split()
)
VALUES = st.recursive(
    st.sampled_from([None, 1, 0.5, True, "", "user", "assistant", "[", '[{"role": 1}]', "1 a\tb"]),
    lambda children: (
        st.lists(children, max_size=3) | st.dictionaries(FIELD_NAMES, children, max_size=4)
    ),
    max_leaves=10,
)
ROWS = st.lists(st.dictionaries(FIELD_NAMES, VALUES, max_size=4), min_size=1, max_size=3)
VALID_ROWS = st.sampled_from(
    [
        {"messages": [{"role": "user", "content": "hi"}, {"role": "assistant", "content": "hey"}]},
        {"role": "user", "content": "hi"},
        {"question": "hi", "answer": "hey"},
    ]
)


def count_records(rows):
    """Return the number of dialogue records and the number of bad records in `rows`."""
    bad_records = []
    dataset = RecordDataset(create_sources(rows), bad_records.append)
    batches = dataset.iter_batches(DialogueFormat().create_extractor)
    return sum(len(items) for _, items in batches), len(bad_records)


@given(rows=ROWS)
def test_arbitrary_records_are_all_counted_or_their_format_is_rejected(rows):
    try:
        dialogue_count, bad_count = count_records(rows)
    except RecrushError as error:
        assert "--question" in str(error) or f"bad ({len(rows)} in total)" in str(error)
    else:
        assert dialogue_count + bad_count == len(rows)


@given(valid_row=VALID_ROWS, data=st.data())
def test_arbitrary_values_in_known_format_are_dialogues_or_bad_records(valid_row, data):
    arbitrary_row = st.fixed_dictionaries({}, optional=dict.fromkeys(valid_row, VALUES))
    rows = [valid_row, *data.draw(st.lists(arbitrary_row, min_size=1, max_size=3))]
    dialogue_count, bad_count = count_records(rows)
    assert dialogue_count >= 1
    assert dialogue_count + bad_count == len(rows)
