"""The migration of a format 1 network: its constructor arguments and its weight keys."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from recrush.serialization.format_1.rules import Fields, rename_keys


@dataclass(frozen=True)
class NetworkRule:
    """How to migrate the networks of one kind.

    Attributes:
        tag: The format 2 type tag.
        renamed_config: The format 2 name of each constructor argument whose name differs.
        renamed_attributes: The same for each dot-separated component of a weight key.
        inner_prefixes: The format 1 prefixes of the weight keys of a wrapped network, whose kind
            and constructor arguments are `kind` and `inner` in the config.
    """

    tag: str
    renamed_config: Mapping[str, str] = field(default_factory=dict)
    renamed_attributes: Mapping[str, str] = field(default_factory=dict)
    inner_prefixes: tuple[str, ...] = ()

    def rename_weight_key(self, key: str) -> str:
        """Return the format 2 form of a weight key."""
        return ".".join(self.renamed_attributes.get(name, name) for name in key.split("."))


def migrate_network(network: Fields, rules: Mapping[str, NetworkRule]) -> Fields:
    """Return the format 2 object for a format 1 `kind`, `config` and `weights`."""
    rule = rules[network["kind"]]
    config = network["config"]
    inner_rule = rules[config["kind"]] if rule.inner_prefixes and config["kind"] else None
    if inner_rule:
        config = config | {"inner": rename_keys(config["inner"], inner_rule.renamed_config)}

    def migrate_key(key: str) -> str:
        for prefix in rule.inner_prefixes:
            if inner_rule and key.startswith(prefix):
                inner_key = inner_rule.rename_weight_key(key.removeprefix(prefix))
                return rule.rename_weight_key(prefix) + inner_key
        return rule.rename_weight_key(key)

    return {
        "$type": rule.tag,
        "config": rename_keys(config, rule.renamed_config),
        "weights": {migrate_key(key): array for key, array in network["weights"].items()},
    }
