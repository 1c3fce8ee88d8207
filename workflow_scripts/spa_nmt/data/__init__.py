"""Corpora and tables of text: downloading, reading and cleaning them."""
