"""The model card: a README beside a saved model, in the form that the Hugging Face hub shows."""

import textwrap
from collections.abc import Iterator

from recrush.serialization.serializable import Serializable
from recrush.utils.filesystem import Location
from recrush.utils.hashing import hash_bytes

CARD_FILE_NAME = "README.md"
_TEMPLATE = """\
---
library_name: recrush
tags:
- recrush
- {tag}
---

# A recrush {class_name}

```python
{tag} = recrush.load("DIRECTORY or hf://OWNER/NAME")
```

## Training summary

{summary}

## Limits

Any figure above is an estimate from the training data, and holds only for similar items.
`model.json` names any pretrained weights, which have their own licenses.

## Training data in the model

{contents}Statistics and hashes of the training data can show whether an item or phrase was in it.
"""
_VOCABULARY = "the vocabulary of its training texts"
_COLUMN_VALUES = "the category names and typical values of its columns"
# The training data that can be read from a saved type, by its tag.
_CONTENTS_BY_TAG = {
    "ranker_state": "the text of its candidates, and the vocabulary of its training conversations",
    "reuse_index_state": "the full text of its sources",
    "collator.bag_of_words": _VOCABULARY,
    "collator.trees": _VOCABULARY,
    "collator.words": _VOCABULARY,
    "word_vectors": _VOCABULARY,
    "prototype_autoencoder": "scaled copies of training rows",
    "profile.cluster": "centroids of its training vectors or images, which may be single items",
    "collator.table": _COLUMN_VALUES,
    "category_scaler": _COLUMN_VALUES,
    "column_baseline": _COLUMN_VALUES,
}


def describe_contents(model: Serializable) -> str:
    """Return a notice of the training data that can be read from `model` once saved, or ""."""
    contents = "; ".join(dict.fromkeys(_iter_contents(model)))
    return contents and f"The saved model contains {contents}. Share it as you would that data."


def _iter_contents(value: object) -> Iterator[str]:
    if isinstance(value, Serializable):
        if value._tag in _CONTENTS_BY_TAG:
            yield _CONTENTS_BY_TAG[value._tag]
        else:
            yield from _iter_contents(list(value._get_saved_fields().values()))
    elif isinstance(value, list | tuple):
        for element in value:
            yield from _iter_contents(element)


def render_card(class_name: str, summary: str, contents: str) -> bytes:
    """Return a model card that ends with its checksum. `contents` is from `describe_contents`."""
    # The summary contains users' text. No line can end an indented code block.
    code_block = textwrap.indent("\n".join(summary.splitlines()), "    ")
    text = _TEMPLATE.format(
        class_name=class_name,
        tag=class_name.lower(),
        summary=code_block,
        contents=contents and f"{contents}\n",
    )
    body = text.encode(errors="replace")
    return body + _format_footer(body)


def is_replaceable(path: Location) -> bool:
    """Return whether `path` does not exist, or is a generated card that nobody has edited."""
    if not path.is_file():
        return True
    card = path.read_bytes()
    body = card[: -len(_format_footer(b""))]
    return card.endswith(_format_footer(body))


def _format_footer(body: bytes) -> bytes:
    # Cards of earlier releases are recognized by this exact text.
    return b"\n<!-- Once edited, this card is kept when saving again. %016x -->\n" % hash_bytes(
        body
    )
