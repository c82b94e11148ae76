"""Every feature, timed in Python and as a command, against a peer."""
