"""The experiments of the Reconstruct & Crush paper, with one runnable module each."""
