"""Diagnostics of a fitted model: explanations, drift, metrics and the data of reports."""
