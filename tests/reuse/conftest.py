import pytest


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    """Replace the user's vector cache with an empty directory."""
    directory = tmp_path / "cache"
    monkeypatch.setattr("recrush.reuse.config.get_default_cache_directory", lambda: directory)
    return directory
