from pathlib import Path

import pytest

from recrush import Sieve, load
from tests.support.corpus import generate_requests


class SimulatedCrashError(Exception):
    pass


def crash_after_renames(patch, rename_count):
    original_replace = Path.replace
    renamed_paths = []

    def replace_or_crash(source, target):
        if len(renamed_paths) == rename_count:
            raise SimulatedCrashError
        renamed_paths.append(target)
        return original_replace(source, target)

    patch.setattr(Path, "replace", replace_or_crash)


def test_interrupted_save_leaves_the_old_model(fitted_sieve, tmp_path, monkeypatch):
    new_sieve = Sieve().fit(generate_requests("food", 30))
    texts = generate_requests("bank", 5)
    # The files are renamed in this order: weights, model card, index. Undoing them fails too.
    for rename_count in range(3):
        fitted_sieve.save(tmp_path)
        with monkeypatch.context() as patch:
            crash_after_renames(patch, rename_count)
            with pytest.raises(SimulatedCrashError):
                new_sieve.save(tmp_path)

        assert load(tmp_path).energy(texts).tolist() == fitted_sieve.energy(texts).tolist()
