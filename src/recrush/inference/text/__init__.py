"""The default scorer for texts."""
