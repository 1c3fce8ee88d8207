"""Tokenizers: between raw text and ids."""
