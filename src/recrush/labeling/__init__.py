"""Active learning: querying a user for labels, and refitting a sieve on them."""
