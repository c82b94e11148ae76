"""The `Paraphrase` estimator: whether two sentences have the same meaning."""

from recrush.utils.requirements import require_extra

require_extra("torch", "A paraphrase classifier")
