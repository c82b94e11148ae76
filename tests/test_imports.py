"""What importing a package loads. Import-linter checks the layers and direct imports."""

import subprocess
import sys

import pytest

IMPORT_ALL_MODULES = """
import importlib, pkgutil, sys
for name in sys.argv[1:]:
    package = importlib.import_module(name)
    for module in pkgutil.walk_packages(getattr(package, "__path__", []), name + "."):
        importlib.import_module(module.name)
print(*sys.modules)
"""


@pytest.mark.parametrize(
    ("packages", "excluded_modules"),
    [
        (["utils", "parallel", "serialization", "base", "io", "data", "calibration"], ["torch"]),
        (["cli"], ["torch", "numpy", "pyarrow"]),
        # The migration must keep working whatever happens to the classes that it describes.
        (["serialization.format_1"], ["torch", "numpy", "recrush.data", "recrush.base"]),
    ],
)
def test_importing_packages_loads_no_heavy_dependency(packages, excluded_modules):
    command = [sys.executable, "-c", IMPORT_ALL_MODULES, *(f"recrush.{name}" for name in packages)]

    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()

    assert f"recrush.{packages[0]}" in modules
    assert set(modules).isdisjoint(excluded_modules)
