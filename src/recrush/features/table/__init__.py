"""Table features: scaled numbers, encoded categories and standardized vectors."""
