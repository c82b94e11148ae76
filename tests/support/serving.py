"""Texts on which a saved, exported or relocated model must reproduce its energies."""

from tests.support.corpus import generate_corpus, generate_requests

_SHORT_TEXTS, _ = generate_corpus(20, 20, seed=5)

VARIED_TEXTS = [
    *_SHORT_TEXTS,
    "",
    "<b>Déjà</b> vu &amp; <s> ΟΔΟΣ",
    "заём 贷款 1,5",
    " ".join(_SHORT_TEXTS[:30]),
    "\n\n".join(generate_requests("bank", 90)),
]
