"""The format 1 rules for rankers and checkpoints."""

from recrush.serialization.format_1.networks import NetworkRule
from recrush.serialization.format_1.rules import Fields, TypeRule


def _convert_ranker(fields: Fields) -> Fields:
    state = {
        "$type": "ranker_state",
        "scorer": fields["scorer_"],
        "candidates": fields["candidates_"],
        "conversation_count": fields["counts_"]["conversations"],
        "reply_count": fields["counts_"]["replies"],
    }
    return {"seed": fields["seed"], "state": state}


def _convert_tower_scorer(fields: Fields) -> Fields:
    [network] = fields.pop("members")
    return {"network": network, **fields}


def _expire_snapshot(fields: Fields) -> Fields:
    """Return a snapshot that matches no task. Checkpoints do not outlive a format."""
    return {
        "task_id": "",
        "schedules": [],
        "weights": {},
        "best_weights": {},
        "optimizer_states": [],
        "rng_state": fields["chance"],
    }


_SCORER_FIELDS = {"precedents": "memory", "weights": "term_weights", "encoder": "text_encoder"}

TYPE_RULES = {
    "Ranker": TypeRule("ranker", convert=_convert_ranker),
    "ReplyScorer": TypeRule("reply_scorer", _SCORER_FIELDS | {"known": "output_words"}),
    "TowerScorer": TypeRule(
        "tower_scorer", _SCORER_FIELDS | {"layout": "collator"}, _convert_tower_scorer
    ),
    "Precedents": TypeRule("retrieval_memory"),
    "Snapshot": TypeRule("training_snapshot", convert=_expire_snapshot),
    "Pace": TypeRule("training_schedule"),
}

NETWORK_RULES = {
    "pointer": NetworkRule(
        "network.pointer",
        {"n_rows": "vocabulary_size", "width": "embedding_size", "n_hidden": "hidden_size"},
        {
            "project": "input_projection",
            "rows": "word_offsets",
            "roles": "role_embeddings",
            "around": "window_projection",
            "follow": "message_lstm",
            "last": "message_skip",
            "situate": "message_projection",
            "keys": "key_projection",
            "lengths": "position_embeddings",
            "prefix": "prefix_projection",
            "turn": "turn_projection",
            "ask": "query_projection",
            "decide": "output_hidden",
            "write": "output_projection",
            "gist": "reply_projection",
            "glance": "pooling_heads",
        },
    ),
    "towers": NetworkRule(
        "network.two_tower",
        {"width": "dimension", "inner": "autoencoder_config"},
        {"maps": "projections", "centre": "center"},
        inner_prefixes=("encoders.0.", "encoders.1."),
    ),
}
