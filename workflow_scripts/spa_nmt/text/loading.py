"""Opens a tokenizer's folder, of whichever kind."""

from pathlib import Path

from spa_nmt.common.files import read_json
from spa_nmt.text.tokenizer import SETTINGS, Tokenizer


def load_tokenizer(folder: Path) -> Tokenizer:
    """Each kind is imported late, since Moses's rules are slow to load."""
    if read_json(folder / SETTINGS).get("kind") == "huggingface":
        from spa_nmt.text.huggingface import load_tokenizer as load
    else:
        from spa_nmt.text.fairseq import load_tokenizer as load
    return load(folder)
