"""Corpora: reading, cleaning and downloading them."""
