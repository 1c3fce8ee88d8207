"""Reads texts with the encoder: a short one whole, and a long one a sentence at a time."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from threading import Lock
from typing import NamedTuple

import numpy as np
from sentencex import get_sentence_boundaries
from tokenizers import Encoding

from spa_nmt.review.encoder.sentences import SentenceEncoder
from spa_nmt.segments.words import is_unspaced, word_spans

MOST_TOKENS = 128  # of a piece, as in the fit; a longer sentence is divided
CACHED_TOKENS = 40_000  # 60 MB

Span = tuple[int, int]


class Piece(NamedTuple):
    """A part of a text that the encoder reads at once."""

    ids: tuple[int, ...]
    words: list[Span | None]  # where in the text each token's word lies; None for a special token

    @property
    def span(self) -> Span:
        located = [word for word in self.words if word]
        return located[0][0], located[-1][1]


def _token_words(text: str, encoding: Encoding) -> list[Span]:
    """Returns where each token's word lies.

    The tokenizer takes a whole run of kana or Thai for one word, so such a run is divided further.
    """
    further_starts = {start for start, _ in word_spans(text)} if is_unspaced(text) else set()
    words: list[list[Span]] = []
    previous_number = None
    for number, token in zip(encoding.word_ids[1:-1], encoding.offsets[1:-1], strict=True):
        if number != previous_number or token[0] in further_starts:
            words.append([])
        words[-1].append(token)
        previous_number = number
    return [(tokens[0][0], tokens[-1][1]) for tokens in words for _ in tokens]


class Reader:
    """Encodes each distinct piece once, as far as its cache reaches. Threads may share it."""

    def __init__(self, encoder: SentenceEncoder) -> None:
        self._encoder = encoder
        self._cache: OrderedDict[tuple[int, ...], np.ndarray] = OrderedDict()
        self._cached_tokens = 0
        self._lock = Lock()

    def whole(self, text: str) -> list[Piece]:
        """Returns one piece, unless the text has no tokens or too many."""
        return list(self._pieces(text, 0))

    def sentences(self, text: str, language: str) -> list[Piece]:
        pieces: list[Piece] = []
        start = 0
        text = text.encode(errors="replace").decode()  # the splitter refuses a lone surrogate
        for boundary in get_sentence_boundaries(language, text)[:-1]:
            sentence = boundary["text"].strip()
            stop = max(start, text.find(sentence, start) + len(sentence))
            pieces += self._pieces(text[start:stop], start)
            start = stop
        return [*pieces, *self._pieces(text[start:], start)]

    def _pieces(self, text: str, offset: int) -> Iterator[Piece]:
        encoding = self._encoder.encode(text)
        first_id, *ids, last_id = encoding.ids
        words = [(offset + start, offset + stop) for start, stop in _token_words(text, encoding)]
        piece_count = -(-len(ids) // (MOST_TOKENS - 2))
        for number in range(piece_count):
            part = slice(number * len(ids) // piece_count, (number + 1) * len(ids) // piece_count)
            yield Piece((first_id, *ids[part], last_id), [None, *words[part], None])

    def states(self, pieces: Iterable[Piece]) -> dict[tuple[int, ...], np.ndarray]:
        """Returns each piece's [tokens, width] states in fp16, by its ids."""
        wanted = list(dict.fromkeys(piece.ids for piece in pieces))
        with self._lock:
            states = {ids: self._cache[ids] for ids in wanted if ids in self._cache}
        missing = [ids for ids in wanted if ids not in states]
        encoded = self._encoder.states(list(map(list, missing)))
        for ids, array in zip(missing, encoded, strict=True):
            states[ids] = array.astype(np.float16)
        with self._lock:
            for ids, array in states.items():
                self._keep(ids, array)
        return states

    def _keep(self, ids: tuple[int, ...], states: np.ndarray) -> None:
        if ids not in self._cache:
            self._cache[ids] = states
            self._cached_tokens += len(ids)
        self._cache.move_to_end(ids)
        while self._cached_tokens > CACHED_TOKENS:
            oldest, _ = self._cache.popitem(last=False)
            self._cached_tokens -= len(oldest)
