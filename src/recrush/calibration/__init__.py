"""Conversion of energies to decisions, in NumPy: thresholds, probabilities and the class prior."""
