"""PyTorch networks and their losses. They perform no I/O and contain no training loop."""

from recrush.utils.requirements import require_extra

require_extra("torch", "This network or saved model", modules=["torch"])
