import datetime as dt

import numpy as np
import pytest

from recrush import RecrushError
from recrush.data.dataset import RecordDataset


def test_file_with_several_arrays_is_rejected(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        np.save(file, np.eye(2))
        np.save(file, np.eye(2))

    with pytest.raises(RecrushError, match="more data follows"):
        RecordDataset.from_items(tmp_path / "a.npy").peek_batch()


def test_nanosecond_dates_are_not_integers(tmp_path):
    np.save(tmp_path / "a.npy", np.array(["2024-01-02"], "datetime64[ns]"))

    batch = RecordDataset.from_items(tmp_path / "a.npy").peek_batch()

    assert batch.to_rows() == [{"column1": dt.datetime(2024, 1, 2)}]
