"""Fitted scorers, which map items to energies, and the cross-fitting that they rely on."""
