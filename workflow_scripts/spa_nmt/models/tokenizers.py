"""Opens the tokenizer in a folder, whichever kind it is."""

from pathlib import Path

from spa_nmt.common.files import read_json
from spa_nmt.models.huggingface import tokenizer as huggingface
from spa_nmt.text import prompted
from spa_nmt.text.tokenizer import SETTINGS, Tokenizer


def load_tokenizer(folder: Path) -> Tokenizer:
    kind = read_json(folder / SETTINGS).get("kind")
    if kind == huggingface.KIND:
        return huggingface.load_tokenizer(folder)
    if kind == prompted.KIND:
        return prompted.load_tokenizer(folder)
    from spa_nmt.text import fairseq  # late, because Moses's rules are slow to load

    return fairseq.load_tokenizer(folder)
