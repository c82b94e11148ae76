"""The small networks of the default scorers, in NumPy."""
