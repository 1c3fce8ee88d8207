"""Hugging Face models: one description for each family, and the weights' way in and out."""
