"""Pretrained sentence and image encoders, from the Hugging Face hub or a local directory."""
