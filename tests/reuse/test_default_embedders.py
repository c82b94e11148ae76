"""Tests of the default sentence vectors, with and without the static table."""

import pickle

import numpy as np
import pytest

import recrush
from recrush import RecrushError, ReuseIndex, find_reuse
from recrush.reuse import default_embedders
from recrush.reuse.default_embedders import StaticEmbedder
from tests.support.documents import ENGLISH
from tests.support.reuse import COPIED_PASSAGE


def disable_table(monkeypatch):
    monkeypatch.setattr(default_embedders, "load_default_table", lambda: None)


def list_sources(index):
    return [match.source for match in find_reuse([COPIED_PASSAGE], index)]


def test_vector_is_the_unit_mean_of_the_token_embeddings(default_table):
    token_ids = [default_table.tokens.index(token) for token in ("the", "cafe", "closed", ".")]
    expected = default_table.embeddings[token_ids, :128].mean(0)
    embedder = StaticEmbedder.from_default_table()

    latin, cyrillic = embedder.embed_sentences(["The Café closed.", "Кафе закрыто."])

    np.testing.assert_allclose(latin, expected / np.linalg.norm(expected), atol=1e-6)
    assert not cyrillic.any()
    assert pickle.loads(pickle.dumps(embedder)) == embedder


def test_index_built_without_the_table_records_that_and_never_uses_it(monkeypatch, tmp_path):
    disable_table(monkeypatch)
    ReuseIndex().add({"other": ENGLISH}).save(tmp_path / "index")
    monkeypatch.undo()

    index = recrush.load(tmp_path / "index").add({"copied": COPIED_PASSAGE})

    assert "without the embedding table" in str(index)
    assert list_sources(index) == ["copied"]


def test_index_built_with_the_table_works_without_it(default_table, monkeypatch, tmp_path):
    ReuseIndex().add({"other": ENGLISH}).save(tmp_path / "index")
    disable_table(monkeypatch)

    index = recrush.load(tmp_path / "index").add({"copied": COPIED_PASSAGE})

    assert list_sources(index) == ["copied"]


def test_another_revision_of_the_table_is_rejected():
    with pytest.raises(RecrushError, match="Create the index again"):
        StaticEmbedder("0" * 40)
