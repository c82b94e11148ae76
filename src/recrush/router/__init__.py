"""The router: assign each item a class, or none."""
