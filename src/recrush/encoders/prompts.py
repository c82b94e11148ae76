"""The prompt that a sentence encoder expects before texts that are compared with each other."""

import re
from collections.abc import Mapping
from pathlib import Path

E5_PROMPT = "query: "
# In order of preference, the names that models give to their prompts for symmetric tasks.
_SYMMETRIC_PROMPT_NAMES = ("sts", "sentence_similarity", "classification", "clustering")
_DOCUMENT_PROMPT_NAMES = ("document", "passage", "corpus")
_E5_NAME_PATTERN = re.compile(r"(?<![a-z\d])e5-(small|base|large)(?!.*instruct)", re.IGNORECASE)
_E5_CARD_SENTENCE = b'Each input text should start with "query: "'


def select_prompt(prompts: Mapping[str, str], name: str, directory: Path) -> str:
    """Return the prompt for a model that has no default one, or "" if it expects none.

    Args:
        prompts: The prompts in the model's configuration, by name.
        name: The hub name or directory of the model.
        directory: Where its files are.
    """
    prompts = {key.lower(): prompt for key, prompt in prompts.items() if prompt}
    for key in _SYMMETRIC_PROMPT_NAMES:
        if key in prompts:
            return prompts[key]
    # If only queries have a prompt, it is an instruction for retrieval, and other texts take none.
    prompts_every_text = not prompts.keys().isdisjoint(_DOCUMENT_PROMPT_NAMES)
    if "query" in prompts and (prompts_every_text or prompts["query"] == E5_PROMPT):
        return prompts["query"]
    return E5_PROMPT if not prompts and _is_e5(name, directory) else ""


def _is_e5(name: str, directory: Path) -> bool:
    """Return whether a model is of the E5 family, which states its prompt only in its card."""
    card_path = directory / "README.md"
    return bool(_E5_NAME_PATTERN.search(Path(name).name)) or (
        card_path.is_file() and _E5_CARD_SENTENCE in card_path.read_bytes()
    )
