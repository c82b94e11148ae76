"""Benchmarks of detecting verbatim, reworded and translated passages."""
