"""Conversion of keyword arguments to command-line options."""


def format_options(arguments):
    """Return the options that are equivalent to the keyword `arguments`."""
    return [token for name, value in arguments.items() for token in (f"--{name}", value)]
