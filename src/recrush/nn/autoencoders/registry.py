"""The autoencoder class of each kind and input representation."""

from recrush.nn.autoencoders.adversarial import AdversarialAutoencoder
from recrush.nn.autoencoders.base import AutoencoderModule
from recrush.nn.autoencoders.bilingual_recursive import BilingualRecursiveAutoencoder
from recrush.nn.autoencoders.bivae import BiVAE
from recrush.nn.autoencoders.deconv import DeconvAutoencoder
from recrush.nn.autoencoders.deep import DeepAutoencoder, DeepVAE
from recrush.nn.autoencoders.hybrid_vae import HybridVAE
from recrush.nn.autoencoders.linear import LinearAutoencoder
from recrush.nn.autoencoders.recurrent import LstmAutoencoder, LstmVAE
from recrush.nn.autoencoders.recursive import RecursiveAutoencoder
from recrush.nn.autoencoders.regularized import (
    ContractiveAutoencoder,
    DenoisingAutoencoder,
    ReconstructionContractiveAutoencoder,
    SparseAutoencoder,
)
from recrush.nn.autoencoders.skip_thought import SkipThought
from recrush.nn.autoencoders.stacked import StackedAutoencoder
from recrush.nn.autoencoders.tsdae import TSDAE, PretrainedTSDAE

# A key is "<kind>/<input representation>". The user selects the kind, and the type of the items
# selects the representation. Saved models store these keys.
AUTOENCODER_CLASSES: dict[str, type[AutoencoderModule]] = {
    "linear/flat": LinearAutoencoder,
    "deep/flat": DeepAutoencoder,
    "stacked/flat": StackedAutoencoder,
    "sparse/flat": SparseAutoencoder,
    "denoising/flat": DenoisingAutoencoder,
    "contractive/flat": ContractiveAutoencoder,
    "reconstruction-contractive/flat": ReconstructionContractiveAutoencoder,
    "recurrent/words": LstmAutoencoder,
    "deconv/words": DeconvAutoencoder,
    "skip-thought/words": SkipThought,
    "vae/words": LstmVAE,
    "vae/flat": DeepVAE,
    "hybrid-vae/words": HybridVAE,
    "adversarial/words": AdversarialAutoencoder,
    "tsdae/words": TSDAE,
    "tsdae/pretrained": PretrainedTSDAE,
    "recursive/trees": RecursiveAutoencoder,
    "bilingual-recursive/pairs": BilingualRecursiveAutoencoder,
    "bivae/pairs": BiVAE,
}
_KINDS_BY_CLASS = {module_class: kind for kind, module_class in AUTOENCODER_CLASSES.items()}


def get_autoencoder_kind(module: AutoencoderModule) -> str:
    """Return the key of the module's class in `AUTOENCODER_CLASSES`."""
    return _KINDS_BY_CLASS[type(module)]
