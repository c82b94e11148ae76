"""Adapters for other libraries. Each follows the sign and label conventions of its library."""
