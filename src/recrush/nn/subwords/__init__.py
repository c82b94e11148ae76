"""Text features from wordllama's subword embeddings, and the format 1 text scorers that use them.

Autoencoders, rankers and custom networks also start from these embeddings.
"""

from recrush.utils.requirements import require_extra

require_extra("torch", "This network or saved model")
