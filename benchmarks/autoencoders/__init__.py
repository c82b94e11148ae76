"""Benchmarks of the autoencoder kinds, with one module for each claim in the manual."""
