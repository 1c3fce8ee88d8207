"""SentencePiece's pieces as text: a mark for a space, and bytes for what the vocabulary lacks."""

import re
from itertools import groupby
from pathlib import Path
from typing import Any

from spa_nmt.common.errors import SpaError

WORD_START = "\u2581"
_BYTE = re.compile("<0x[0-9A-F]{2}>")


def runs(pieces: list[str]) -> list[tuple[str, int]]:
    """Each piece's text and 1, or that of a run of bytes and their number."""
    found = []
    for of_bytes, group in groupby(pieces, lambda piece: bool(_BYTE.fullmatch(piece))):
        own = list(group)
        texts = (
            [(bytes(int(piece[1:-1], 16) for piece in own).decode(errors="replace"), len(own))]
            if of_bytes
            else []
        )
        found += texts or [(piece, 1) for piece in own]
    return [(text.replace(WORD_START, " "), count) for text, count in found]


def load_sentencepiece(model: Path) -> Any:
    from sentencepiece import SentencePieceProcessor

    try:
        return SentencePieceProcessor(model_file=str(model))
    except (OSError, RuntimeError):
        raise SpaError(f"{model} is not a SentencePiece model. Give the .model file.") from None
