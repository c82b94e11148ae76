"""Ordered parallel execution, in local processes or on a Ray cluster."""
