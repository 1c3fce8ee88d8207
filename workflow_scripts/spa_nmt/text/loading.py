"""The old home of `load_tokenizer`."""

from spa_nmt.models.tokenizers import load_tokenizer

__all__ = ["load_tokenizer"]
