"""Tokenizers, which turn raw text into ids and back."""
