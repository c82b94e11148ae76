"""The migration of format 1 to format 2. It works on plain JSON and imports no model code.

Format 1 stored Python class names under `$class`, tuples under `$tuple`, and a network as an
untagged object with the keys `kind`, `config` and `weights`. Array keys are opaque, so the weights
file needs no migration.
"""

from recrush.serialization.format_1 import (
    autoencoder_rules,
    data_rules,
    inference_rules,
    nn_rules,
    ranker_rules,
    reuse_rules,
    sieve_rules,
)
from recrush.serialization.format_1.networks import migrate_network
from recrush.serialization.format_1.rules import Fields, rename_keys
from recrush.serialization.serializable import JsonValue

_MODULES = (
    autoencoder_rules,
    data_rules,
    inference_rules,
    ranker_rules,
    nn_rules,
    reuse_rules,
    sieve_rules,
)
_TYPE_RULES = {name: rule for module in _MODULES for name, rule in module.TYPE_RULES.items()}
_NETWORK_RULES = inference_rules.NETWORK_RULES | ranker_rules.NETWORK_RULES | nn_rules.NETWORK_RULES
_NETWORK_KEYS = ("kind", "config", "weights")


def migrate_format_1(node: JsonValue) -> JsonValue:
    """Return the format 2 tree that is equivalent to the format 1 tree `node`.

    Raises:
        KeyError: If `node` names a class or network kind that format 1 does not have.
    """
    match node:
        case list(items) | {"$tuple": list(items)}:
            return [migrate_format_1(item) for item in items]
        case dict():
            return _migrate_object({key: migrate_format_1(value) for key, value in node.items()})
    return node


def _migrate_any_network(network: Fields) -> Fields:
    if network["kind"] == "gated":
        return inference_rules.migrate_gated_network(network["config"], network["weights"])
    return migrate_network(network, _NETWORK_RULES)


def _migrate_object(fields: Fields) -> Fields:
    """Migrate one JSON object whose children are already migrated."""
    class_name = fields.pop("$class", None)
    if all(key in fields for key in _NETWORK_KEYS):
        network = _migrate_any_network({key: fields.pop(key) for key in _NETWORK_KEYS})
        if class_name is None:
            return network
        fields["network"] = network  # `Member` stored the three keys inline.
    if class_name is None:
        return fields
    rule = _TYPE_RULES[class_name]
    fields = rename_keys(fields, rule.renamed_fields)
    return {"$type": rule.tag, **(rule.convert(fields) if rule.convert else fields)}
