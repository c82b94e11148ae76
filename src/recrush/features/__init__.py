"""Feature extraction for texts and tables, and nearest-neighbor search over the features."""
