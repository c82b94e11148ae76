"""Atomic writes."""

import resource
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from recrush.utils.atomic import AtomicWriter
from recrush.utils.filesystem import Location
from recrush.utils.temporary_files import remove_stale_files
from tests.support.shards import read_directory

KILLED_WRITER_SCRIPT = """
import os
from recrush.utils.atomic import AtomicWriter

writer = AtomicWriter()
writer.stage_file("a.txt")
writer.stage_file("nested/b.txt")
os._exit(0)
"""


def test_atomic_writer_replaces_target_on_exit_and_keeps_its_mode(tmp_path):
    target = tmp_path / "a.txt"
    target.write_text("old")
    target.chmod(0o600)
    with AtomicWriter() as atomic_writer:
        atomic_writer.stage_file(target).write_text("new")
        assert target.read_text() == "old"
    assert target.read_text() == "new"
    assert stat.S_IMODE(target.stat().st_mode) == 0o600
    assert list(tmp_path.iterdir()) == [target]


def test_atomic_writer_removes_files_and_directories_on_failure(tmp_path):
    with pytest.raises(KeyboardInterrupt), AtomicWriter() as atomic_writer:
        atomic_writer.stage_file(tmp_path / "new/nested/a.txt").write_text("new")
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("error_type", [PermissionError, KeyboardInterrupt])
@pytest.mark.parametrize("has_hard_links", [True, False])
def test_failed_commit_undoes_earlier_changes(tmp_path, monkeypatch, error_type, has_hard_links):
    for name in ("replaced", "removed", "moved", "source", "last"):
        (tmp_path / name).write_text(name)
    replace_file = Path.replace

    def replace_unless_last(source, target):
        if target.name == "last":
            raise error_type
        return replace_file(source, target)

    def raise_unsupported(*_):
        raise OSError

    monkeypatch.setattr(Path, "replace", replace_unless_last)
    if not has_hard_links:
        monkeypatch.setattr(Path, "hardlink_to", raise_unsupported)
    directory = Location.parse(tmp_path)
    with pytest.raises(error_type), AtomicWriter() as writer:
        writer.stage_removal(directory / "removed")
        writer.stage_move(directory / "source", directory / "moved")
        for name in ("replaced", "new/created", "removed", "last"):
            writer.stage_file(tmp_path / name).write_text("new")

    names = ("replaced", "removed", "moved", "last")
    assert read_directory(tmp_path) == {name: name.encode() for name in names}


def test_remove_stale_files_removes_only_files_of_dead_processes(working_directory):
    subprocess.run([sys.executable, "-c", KILLED_WRITER_SCRIPT], check=True)
    Path(".notes.0123abcd.part").write_text("the user's")
    with AtomicWriter() as writer:
        writer.stage_file("nested/b.txt").write_text("live")
        writer.stage_file("a.txt").write_text("live")

        remove_stale_files(["a.txt", "nested/other.txt"])

    expected = {"a.txt": b"live", "nested/b.txt": b"live", ".notes.0123abcd.part": b"the user's"}
    assert read_directory(working_directory) == expected


def test_remove_stale_files_keeps_files_of_other_hosts_for_other_targets(
    working_directory, monkeypatch
):
    subprocess.run([sys.executable, "-c", KILLED_WRITER_SCRIPT], check=True)
    monkeypatch.setattr("platform.node", lambda: "another-host")

    remove_stale_files(["a.txt", "nested/other.txt"])

    assert [path.parent.name for path in Path().rglob("*.part")] == ["nested"]


def test_atomic_writer_needs_no_descriptor_per_directory(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len([*Path("/dev/fd").iterdir()]) + 40, limits[1]))
    try:
        with AtomicWriter() as writer:
            for index in range(60):
                writer.stage_file(tmp_path / str(index) / "a.txt")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert len(read_directory(tmp_path)) == 60


def test_remove_stale_files_removes_a_lock_file_that_was_never_written(working_directory):
    Path(".recrush-0123abcd.lock").touch()

    remove_stale_files(["a.txt"])

    assert read_directory(working_directory) == {}
