"""Synthetic data and helpers that several test modules share."""
