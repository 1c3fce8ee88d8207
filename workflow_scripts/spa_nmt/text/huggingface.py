"""The old home of these two."""

from spa_nmt.models.huggingface.tokenizer import import_tokenizer, read_tokenizer

__all__ = ["import_tokenizer", "read_tokenizer"]
