"""Paths, atomic writes, hashing, validation, hub access, progress bars and HTML pages."""
