"""The subword embeddings of the wordllama package, as an optional sentence encoder."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from recrush.nn.subwords.encoder import SubwordEncoder
from recrush.serialization.serializable import Serializable


@dataclass(frozen=True)
class WordLlamaEncoder(Serializable, tag="wordllama_encoder"):
    """A `SentenceEncoder` that averages token embeddings. It needs no download."""

    subword_encoder: SubwordEncoder = field(default_factory=SubwordEncoder)

    @property
    def name(self) -> str:
        """The `encoder` argument that selects this encoder."""
        return "wordllama"

    def to(self, device: str) -> None:
        """Do nothing: a table lookup is fastest on the CPU."""

    def embed(self, texts: Sequence[bytes]) -> np.ndarray:
        """Return unit embeddings of cleaned `texts`, shape (text, dimension)."""
        return self.subword_encoder.embed(texts or [b""]).numpy()[: len(texts)]
