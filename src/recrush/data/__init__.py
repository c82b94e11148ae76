"""Conversion of records to model inputs: type inference, schemas, datasets, sampling and labels."""
