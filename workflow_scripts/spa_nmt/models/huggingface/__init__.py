"""A Hugging Face model's way into a bundle, and back. What differs by family is in `families`."""
