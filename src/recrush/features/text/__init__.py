"""Text features: subword tokens, hashed n-grams, tf-idf and word embeddings."""
