"""Compares the meaning of a source and its translation, with a multilingual encoder."""
