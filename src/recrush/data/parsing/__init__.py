"""Numbers and dates as people write them, in any common locale."""
