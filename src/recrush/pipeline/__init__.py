"""Streaming records through a model: read, score, select and write."""
