"""Collators, which convert items to the input tensors of a network, and outputs back to items."""
