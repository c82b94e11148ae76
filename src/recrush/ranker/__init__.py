"""The ranker, which chooses and scores the replies in a conversation."""

from recrush.utils.requirements import require_extra

require_extra("torch", "A ranker")
