"""Find the items in a corpus that resemble a few positives, and reject all other input."""

from importlib import import_module

# The command line imports this module before its signal handlers exist, so it avoids `typing`.
TYPE_CHECKING = False

if TYPE_CHECKING:
    from recrush.autoencoder.estimator import Autoencoder
    from recrush.data.record_files import open_records
    from recrush.errors import RecrushError
    from recrush.loading import load
    from recrush.paraphrase.estimator import Paraphrase
    from recrush.ranker.estimator import Ranker
    from recrush.reuse.index import ReuseIndex
    from recrush.reuse.search import find_reuse
    from recrush.router.estimator import Router
    from recrush.sieve.estimator import Sieve

    __all__ = [
        "Autoencoder",
        "Paraphrase",
        "Ranker",
        "RecrushError",
        "ReuseIndex",
        "Router",
        "Sieve",
        "find_reuse",
        "load",
        "open_records",
    ]

    __version__: str
else:
    # Each name is imported on first use, so that `import recrush` does not load PyTorch.
    _MODULES = {
        "Autoencoder": "recrush.autoencoder.estimator",
        "Paraphrase": "recrush.paraphrase.estimator",
        "Ranker": "recrush.ranker.estimator",
        "RecrushError": "recrush.errors",
        "ReuseIndex": "recrush.reuse.index",
        "Router": "recrush.router.estimator",
        "Sieve": "recrush.sieve.estimator",
        "find_reuse": "recrush.reuse.search",
        "load": "recrush.loading",
        "open_records": "recrush.data.record_files",
    }

    _TORCH_NAMES = ("Autoencoder", "Paraphrase", "Ranker")

    def __getattr__(name: str) -> object:
        if name == "__all__":  # `import *` and `help` read every listed name.
            has_torch = import_module("recrush.utils.requirements").is_installed("torch")
            return [name for name in _MODULES if has_torch or name not in _TORCH_NAMES]
        if name == "__version__":
            return import_module("importlib.metadata").version("recrush")
        if name in _MODULES:
            return getattr(import_module(_MODULES[name]), name)
        raise AttributeError(f"module 'recrush' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__getattr__("__all__"), "__version__"]
