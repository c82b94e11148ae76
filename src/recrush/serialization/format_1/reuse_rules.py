"""The format 1 classes of `recrush.reuse`."""

from recrush.serialization.format_1.rules import Fields, TypeRule, rename_keys

_DOCUMENT_FIELD_NAMES = {
    "file": "path_hash",
    "unit": "location_unit",
    "places": "locations",
    "quotations": "quotation_spans",
    "gaps": "extraction_warning",
}
_TOKENIZED_TEXT_FIELD_NAMES = ("stems", "start_offsets", "end_offsets", "sentence_bounds")


def _convert_document(fields: Fields) -> Fields:
    document = rename_keys(fields, _DOCUMENT_FIELD_NAMES)
    return {"$type": "document", **document, "location_unit": document["location_unit"] or None}


def _convert_corpus(fields: Fields) -> Fields:
    """Tag the documents, which were plain objects, and the tokens, which were a tuple."""
    tokens = dict(zip(_TOKENIZED_TEXT_FIELD_NAMES, fields["tokens"], strict=True))
    return fields | {
        "documents": [_convert_document(document) for document in fields["documents"]],
        "tokens": {"$type": "tokenized_text", **tokens},
    }


def _convert_index(fields: Fields) -> Fields:
    """Move the fields into a state object, and drop the seed, which was always 0."""
    state = {name: value for name, value in fields.items() if name != "seed"}
    subword_embedder = {"$type": "reuse_subword_embedder", "encoder": state["default_embedder"]}
    state["default_embedder"] = None if state["sentence_encoder"] else subword_embedder
    return {"state": {"$type": "reuse_index_state", **state}}


TYPE_RULES = {
    "Collection": TypeRule(
        "reuse_corpus",
        {
            "words": "tokens",
            "firsts": "document_bounds",
            "texts": "text_bytes",
            "offsets": "text_bounds",
        },
        _convert_corpus,
    ),
    "ReuseIndex": TypeRule(
        "reuse_index",
        {
            "collection_": "corpus",
            "postings_": "postings",
            "vectors_": "vector_index",
            "encoder_": "sentence_encoder",
            "table_": "default_embedder",
            "problems_": "problems",
        },
        _convert_index,
    ),
}
