"""A seeded property test: random tables pass through `filter --fraction 1` unchanged."""
