"""The default trainer for texts."""
