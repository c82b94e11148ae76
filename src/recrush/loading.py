"""The public function that opens a saved model of any class."""

from os import PathLike
from typing import TYPE_CHECKING

from recrush.base import load_estimator

if TYPE_CHECKING:
    from torch import nn

    from recrush.autoencoder.estimator import Autoencoder
    from recrush.paraphrase.estimator import Paraphrase
    from recrush.ranker.estimator import Ranker
    from recrush.reuse.index import ReuseIndex
    from recrush.router.estimator import Router
    from recrush.sieve.estimator import Sieve

# An alias is evaluated lazily, so `inspect.signature(load)` works without these imports.
type TorchModule = nn.Module
type Estimator = Sieve | Router | Ranker | Autoencoder | Paraphrase | ReuseIndex


def load(
    path: str | PathLike[str], network: TorchModule | None = None, *, device: str = "auto"
) -> Estimator:
    """Open a model that `save` wrote, in this or any earlier release.

    Loading runs no code from the model's files.

    Args:
        path: A directory, an `s3://` URL, or `hf://OWNER/NAME[@REVISION]` for a model on the
            Hugging Face hub.
        network: For a sieve that was fitted with your own module, a module of the same
            architecture. The saved weights are loaded into a copy of it.
        device: Where networks and pretrained encoders run: "auto", "cpu", "cuda" or "cuda:N".

    Returns:
        A fitted estimator of the class that was saved.

    Raises:
        RecrushError: If there is no model at `path`, or it is damaged or from a newer release.

    Examples:
        >>> import tempfile
        >>> import recrush
        >>> rows = [[index % 7, index % 5] for index in range(35)]
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     recrush.Sieve().fit(unlabeled=rows).save(directory)
        ...     sieve = recrush.load(directory)
        >>> sieve.energy(rows).shape
        (35,)
    """
    return load_estimator(path, network, device=device)
