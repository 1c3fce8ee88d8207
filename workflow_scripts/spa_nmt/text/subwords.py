"""Words to subwords and back: subword-nmt and fastBPE codes, SentencePiece, or whole words."""

import contextlib
import io
from collections.abc import Mapping
from pathlib import Path

from subword_nmt.apply_bpe import BPE
from subword_nmt.learn_bpe import learn_bpe

from spa_nmt.common.errors import SpaError
from spa_nmt.text.dictionary import read_verbatim
from spa_nmt.text.pieces import load_sentencepiece, runs

_JOINER = "@@"
MAX_WORD = 100  # characters; BPE takes super-linear time in a word's length
_MAX_CACHED_WORDS = 200_000


class Subwords:
    """Whole words: for text that is segmented already, with or without @@."""

    def split(self, words: list[str]) -> list[str]:
        return words

    def join(self, pieces: list[str]) -> list[tuple[str, int]]:
        """Each word, with the number of pieces that it was made of."""
        words, text, count = [], "", 0
        for piece in pieces:
            text, count = text + piece.removesuffix(_JOINER), count + 1
            if not piece.endswith(_JOINER):
                words.append((text, count))
                text, count = "", 0
        return [*words, (text, count)] if count else words


class BytePairs(Subwords):
    def __init__(self, codes: Path) -> None:
        lines = (
            read_verbatim(codes)
            .removeprefix("\ufeff")
            .replace("\r\n", "\n")
            .rstrip("\n")
            .split("\n")
        )
        header = lines.pop(0) if lines[0].startswith("#version:") else None
        merges = [line.strip(" ").split(" ") for line in lines]
        fast = header is None and bool(merges) and len(merges[0]) == 3  # fastBPE adds a count
        for number, merge in enumerate(merges or [[]], 2 if header else 1):
            if len(merge) != (3 if fast else 2):
                raise SpaError(
                    f"{codes}, line {number}: not a BPE merge. Give subword-nmt's or fastBPE's codes."
                )
        header = header or ("#version: 0.2" if fast else "#version: 0.1")
        self._bpe = BPE(
            io.StringIO("\n".join([header, *(f"{merge[0]} {merge[1]}" for merge in merges)]))
        )

    def split(self, words: list[str]) -> list[str]:
        if len(self._bpe.cache) > _MAX_CACHED_WORDS:
            self._bpe.cache.clear()
        pieces = []
        for word in words:
            *parts, last = (
                word[start : start + MAX_WORD] for start in range(0, len(word) or 1, MAX_WORD)
            )
            # No merge holds a NUL, so it ends each part alone, and leaves the pieces before it joined to the next.
            pieces += [
                piece for part in parts for piece in self._bpe.segment_tokens([f"{part}\0"])[:-1]
            ]
            pieces += self._bpe.segment_tokens([last])
        return pieces


class SentencePieces(Subwords):
    def __init__(self, model: Path) -> None:
        self._model = load_sentencepiece(model)

    def split(self, words: list[str]) -> list[str]:
        return self._model.encode(" ".join(words), out_type=str)

    def join(self, pieces: list[str]) -> list[tuple[str, int]]:
        words: list[tuple[str, int]] = []
        for piece, length in runs(pieces):
            text, count = (
                words.pop() if words and not (piece.startswith(" ") and words[-1][0]) else ("", 0)
            )
            words.append((text + "".join(piece.split()), count + length))
        return words


def learn_codes(word_counts: Mapping[str, int], merges: int) -> str:
    """subword-nmt's codes, from word counts in any order."""
    codes = io.StringIO()
    if any(len(word) > 1 for word in word_counts):
        lines = (f"{word[:MAX_WORD]} {count}" for word, count in sorted(word_counts.items()))
        # subword-nmt draws a progress bar, and raises once no pair is left to merge.
        with contextlib.redirect_stderr(io.StringIO()), contextlib.suppress(ValueError):
            learn_bpe(lines, codes, merges, is_dict=True)
    if codes.getvalue().count("\n") < 2:
        raise SpaError("The training text is too small to learn BPE from. Check data.train.")
    return codes.getvalue()
