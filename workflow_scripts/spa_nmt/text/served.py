"""The tokenizer of a model behind a server, whose vocabulary is not at hand.

A token's id is its own bytes, read as a number. So whatever tokens a server returns have ids, and
those turn back into text without a table. Text that we send is cut into pieces of about the size
of a large model's tokens, which serve only to measure its length.
"""

import codecs
from pathlib import Path

import regex

from spa_nmt.common.files import read_json, write_json
from spa_nmt.text.pieces import WORD_START
from spa_nmt.text.prompts import Prompt
from spa_nmt.text.tokenizer import NO_TOKEN, SETTINGS, PromptIds, Side, Tokenizer

KIND = "endpoint"
END = 0

_UNKNOWN_BYTES = "\ufffd"  # what a server may call a token that is part of a character
_LIKELY_TOKEN = regex.compile(
    r"""\ ?(?:
        \p{Latin}{1,7}
        | [\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]
        | [\p{L}\p{M}]{1,3}
        | .
    )""",
    regex.VERBOSE | regex.DOTALL,
)
_WORD = regex.compile(r"[^\s\x1c-\x1f]+")  # as `str.split` finds them
_UNPRINTABLE = regex.compile(r"[\s\x00-\x1f\udc80-\udcff]")
_WRITTEN_BYTE = regex.compile(rb"<0x([0-9A-F]{2})>")


def token_id(spelling: bytes) -> int:
    """Returns the id of a token's bytes. The leading 1 keeps their length."""
    return int.from_bytes(b"\x01" + spelling, "big")


def _spelling(index: int) -> bytes:
    return index.to_bytes((index.bit_length() + 7) // 8, "big")[1:]


def _as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _written_bytes(match: regex.Match) -> str:
    return "".join(f"<0x{byte:02X}>" for byte in _as_bytes(match[0]))


class ServedSide(Side):
    """A side that takes any bytes for a token."""

    def __init__(self, language: str) -> None:
        self.language = language
        self.symbols = ["</s>"]  # only the end has a place in a list
        self.counts = [0]

    def words(self, text: str) -> list[str]:
        return text.split()

    def word_ids(self, words: list[str]) -> list[int]:
        pieces = _LIKELY_TOKEN.findall(" ".join(words))
        return [*(token_id(piece.encode(errors="replace")) for piece in pieces), END]

    def pieces(self, ids: list[int]) -> list[str]:
        """Writes tokens as SentencePiece does, so that none is empty or holds a space."""
        texts = [_spelling(index).decode(errors="surrogateescape") for index in ids[:-1]]
        return [
            _UNPRINTABLE.sub(_written_bytes, text.replace(" ", WORD_START)) or _UNKNOWN_BYTES
            for text in texts
        ]

    def piece_ids(self, pieces: list[str]) -> list[int]:
        ids = []
        for piece in pieces:
            written = piece.replace(WORD_START, " ").encode(errors="replace")
            spelling = _WRITTEN_BYTE.sub(lambda match: bytes([int(match[1], 16)]), written)
            ids.append(token_id(spelling))
        return [*ids, END]

    def decode(self, ids: list[int]) -> str:
        return b"".join(map(_spelling, ids[:-1])).decode(errors="replace").strip()

    def spellings(self, ids: list[int]) -> list[tuple[str, int]]:
        """A token without letters, such as a space or a character's first byte, joins the next."""
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        runs = []
        text = ""
        count = 0
        for index in ids[:-1]:
            text += decoder.decode(_spelling(index))
            count += 1
            waiting_bytes, _ = decoder.getstate()
            if text.strip() and not waiting_bytes:
                runs.append(("".join(text.split()), count))
                text = ""
                count = 0
        if count:
            runs.append(("".join(text.split()) + decoder.decode(b"", final=True), count))
        return runs

    def word_spans(self, ids: list[int], text: str) -> list[tuple[str, int, int]]:
        """Goes by the spaces in the tokens, which a server keeps even where it garbles bytes."""
        words = text.split()
        spans = _spans_between_spaces([_spelling(index) for index in ids[:-1]])
        if len(spans) != len(words):
            return super().word_spans(ids, text)
        return [(word, start, stop) for word, (start, stop) in zip(words, spans, strict=True)]

    def fairseq_dictionary(self) -> str:
        raise NotImplementedError("A model behind a server cannot be trained.")


def _spans_between_spaces(spellings: list[bytes]) -> list[tuple[int, int]]:
    """Returns the start and stop of each word's tokens. A blank token goes with the next."""
    first_owners = []  # of each byte
    last_owners = []
    first = 0
    for place, spelling in enumerate(spellings):
        first_owners += [first] * len(spelling)
        last_owners += [place] * len(spelling)
        if spelling.strip():
            first = place + 1

    spelt = b"".join(spellings).decode(errors="surrogateescape")
    spans = []
    done = 0  # in characters
    stop = 0  # in bytes
    for word in _WORD.finditer(spelt):
        start = stop + len(_as_bytes(spelt[done : word.start()]))
        stop = start + len(_as_bytes(word[0]))
        done = word.end()
        spans.append((first_owners[start], last_owners[stop - 1] + 1))
    return spans


def make_tokenizer(folder: Path, languages: tuple[str, str], prompt: Prompt) -> Tokenizer:
    """Writes the tokenizer's one file into `folder`, and opens it."""
    source, target = languages
    settings = {"kind": KIND, "source": source, "target": target, "prompt": prompt.described()}
    write_json(folder / SETTINGS, settings)
    return load_tokenizer(folder)


def load_tokenizer(folder: Path) -> Tokenizer:
    settings = read_json(folder / SETTINGS)
    source = ServedSide(settings["source"])
    target = ServedSide(settings["target"])
    special = PromptIds(pad=NO_TOKEN, end=END, unknown=NO_TOKEN, target_start=())
    return Tokenizer(folder, source, target, special, prompt=Prompt.of(settings["prompt"]))
