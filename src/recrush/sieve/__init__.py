"""The sieve: learn from positives which items to keep."""
