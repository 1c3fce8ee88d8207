"""Compares a source with its translation, passage by passage."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spa_nmt.common.errors import SpaError
from spa_nmt.common.languages import parse
from spa_nmt.review.encoder.bert import BertWeights
from spa_nmt.review.encoder.sentences import (
    NAME,
    PathLike,
    SentenceEncoder,
    check_device,
    encoder_folder,
)
from spa_nmt.review.findings import Languages
from spa_nmt.review.head import Head
from spa_nmt.review.meaning.alignment import Bead, beads
from spa_nmt.review.meaning.comparison import Compared, Comparison
from spa_nmt.review.meaning.reading import Piece, Reader, Span

WHOLE_TOKENS = 64  # a pair is judged whole while neither side has more
_CENTRING = 0.8
_MOST_JOINED = 6  # sentences; or two unrelated texts would become one huge passage

States = dict[tuple[int, ...], np.ndarray]


class Passage(NamedTuple):
    """Some sentences of a source and those that translate them. Each pair is in that order."""

    token_words: tuple[list[Span | None], list[Span | None]]  # for each of `compared.token_logits`
    compared: Compared
    sentences: tuple[list[Span], list[Span]]

    def span(self, side: int) -> Span:
        return self.sentences[side][0][0], self.sentences[side][-1][1]


class PassageComparer:
    """The encoder and the head's comparison. Threads may share it."""

    def __init__(
        self,
        head: Head,
        folder: PathLike | None,
        precision: str,
        threads: int | None,
        device: str = "cpu",
    ) -> None:
        check_device(device)
        folder = encoder_folder(folder)
        weights = BertWeights(folder)
        if (
            weights.width != head.comparison["project.weight"].shape[1]
            or weights.depth < head.depth
        ):
            raise SpaError(f"The head was not fitted to the encoder in {folder}.", f"Use {NAME}.")
        self.encoder = SentenceEncoder(folder, precision, threads, head.depth, device, head.update)
        self._reader = Reader(self.encoder)
        self._comparison = Comparison(head.comparison)

    def compare(
        self, pairs: Sequence[tuple[str, str]], languages: Languages
    ) -> list[list[Passage]]:
        """Returns each pair's passages, or none if a side has nothing to read."""
        divided = {pair: self._divide(pair, languages) for pair in pairs}
        states = self._reader.states(
            piece for sides in divided.values() for side in sides for piece in side
        )
        passages = {
            pair: self._passages(source, target, states)
            for pair, (source, target) in divided.items()
        }
        return [passages[pair] for pair in pairs]

    def _divide(self, pair: tuple[str, str], languages: Languages) -> list[list[Piece]]:
        sides = [self._reader.whole(text) for text in pair]
        if not all(sides):
            return [[], []]
        if all(len(side) == 1 and len(side[0].ids) <= WHOLE_TOKENS for side in sides):
            return sides
        return [
            self._reader.sentences(text, parse(language).language)
            for text, language in zip(pair, languages, strict=True)
        ]

    def _passages(self, source: list[Piece], target: list[Piece], states: States) -> list[Passage]:
        if not source or not target:
            return []
        if len(source) == len(target) == 1:
            return [self._passage(source, target, states)]
        groups = _grouped(source, target, beads(_sums(source, states), _sums(target, states)))
        return [self._passage(first, second, states) for first, second in groups]

    def _passage(self, source: list[Piece], target: list[Piece], states: States) -> Passage:
        source_states, source_words = _joined(source, states)
        target_states, target_words = _joined(target, states)
        sentences = [piece.span for piece in source], [piece.span for piece in target]
        compared = self._comparison(source_states, target_states)
        return Passage((source_words, target_words), compared, sentences)


def _grouped(
    source: list[Piece], target: list[Piece], paired: list[Bead]
) -> list[tuple[list[Piece], list[Piece]]]:
    """Gives each bead a passage, but joins a sentence with no counterpart to its neighbour's."""
    groups: list[tuple[list[Piece], list[Piece]]] = [([], [])]
    for source_places, target_places in paired:
        is_full = sum(map(len, groups[-1])) >= _MOST_JOINED
        if all(groups[-1]) and (is_full or (source_places and target_places)):
            groups.append(([], []))
        groups[-1][0].extend(source[place] for place in source_places)
        groups[-1][1].extend(target[place] for place in target_places)
    if not all(groups[-1]):
        sentences, translations = groups.pop()
        groups[-1][0].extend(sentences)
        groups[-1][1].extend(translations)
    return groups


def _sums(pieces: list[Piece], states: States) -> np.ndarray:
    """Returns each piece's sum of states, less most of what the whole text's tokens share."""
    sums = np.stack([states[piece.ids][1:-1].sum(0, dtype=np.float32) for piece in pieces])
    counts = np.array([len(piece.ids) - 2 for piece in pieces])
    return sums - _CENTRING * np.outer(counts, sums.sum(0) / counts.sum())


def _joined(pieces: list[Piece], states: States) -> tuple[np.ndarray, list[Span | None]]:
    """Puts pieces end to end as one text, with only the first and the last special token."""
    rows = [states[pieces[0].ids][:1]]
    rows += [states[piece.ids][1:-1] for piece in pieces]
    rows.append(states[pieces[-1].ids][-1:])
    words = [word for piece in pieces for word in piece.words[1:-1]]
    return np.concatenate(rows, dtype=np.float32), [None, *words, None]
