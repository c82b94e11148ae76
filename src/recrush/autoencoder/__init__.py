"""The `Autoencoder` estimator: training, encoding and decoding, search, and bitext operations."""

from recrush.utils.requirements import require_extra

require_extra("torch", "An autoencoder or a custom network")
