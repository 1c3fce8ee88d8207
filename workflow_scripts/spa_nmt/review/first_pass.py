"""A quick estimate of the reviewer's risk, from the first layer of its encoder.

The estimate is fitted to the reviewer's own risks on a sample of each corpus. So it follows the
languages, the kind of text and the head, and it settles few pairs where it can tell little.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from spa_nmt.evaluation.ridge import fit_ridge
from spa_nmt.review.encoder.sentences import SentenceEncoder
from spa_nmt.review.lengths import letter_count
from spa_nmt.review.meaning.reading import MOST_TOKENS
from spa_nmt.review.meaning.text import ReadablePair
from spa_nmt.review.scale import sigmoid

DEPTH = 1
SPOILT_SHARE_PASSED = 0.01  # of the spoilt pairs that the reviewer marks, so many may look sound
SOUND_SHARE_FAILED = 0.005  # of the pairs that the reviewer passes, so many may look wrong
LEAST_EXAMPLES = 50  # of each of those two kinds
_LEAST_RISK = 1e-3  # whose logit is finite
_LEAST_SPREAD = 1e-3

Sides = tuple[np.ndarray, np.ndarray]  # the [tokens, width] states of a source and a translation


@dataclass(frozen=True)
class Reading:
    """What the first pass knows of a pair."""

    states: Sides
    letter_ratio: float  # of the translation to the source


def read(encoder: SentenceEncoder, pairs: Sequence[ReadablePair]) -> dict[int, Reading]:
    """Returns the readings by their places. Copies and very long pairs have none."""
    ids_by_place = {}
    for place, pair in enumerate(pairs):
        if pair.can_differ_in_meaning and all(pair.sides_with_words):
            sides = [encoder.encode(text).ids for text in pair.texts]
            if all(2 < len(ids) <= MOST_TOKENS for ids in sides):
                ids_by_place[place] = sides
    states = encoder.states([ids for sides in ids_by_place.values() for ids in sides])
    readings = {}
    for place, source, translation in zip(ids_by_place, states[::2], states[1::2], strict=True):
        source_letters, translation_letters = map(letter_count, pairs[place].texts)
        words = source[1:-1], translation[1:-1]  # without the special tokens
        readings[place] = Reading(words, translation_letters / source_letters)
    return readings


def _directions(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.square(vectors).sum(-1, keepdims=True)).clip(_LEAST_SPREAD)


def _coverage(best_cosines: np.ndarray) -> list[float]:
    """Returns how well a side is matched: in all, its worse half, its worst third and its end."""
    count = len(best_cosines)
    halves = best_cosines[: (count + 1) // 2], best_cosines[count // 2 :]
    worst_third = np.sort(best_cosines)[: max(1, count // 3)]
    last_quarter = best_cosines[-max(1, count // 4) :]
    parts = (best_cosines, *halves, worst_third, last_quarter)
    whole, first, second, worst, end = (part.sum() / len(part) for part in parts)
    return [whole, min(first, second), worst, end]


def features(reading: Reading, centres: np.ndarray) -> list[float]:
    """`centres` has each side's mean state, which says only what language it is in."""
    source = _directions(reading.states[0] - centres[0])
    translation = _directions(reading.states[1] - centres[1])
    cosines = source @ translation.T  # [source tokens, translation tokens]
    is_mutual = cosines.argmax(0)[cosines.argmax(1)] == np.arange(len(source))
    return [
        *_coverage(cosines.max(1)),
        *_coverage(cosines.max(0)),
        _directions(source.sum(0)) @ _directions(translation.sum(0)),
        2 * is_mutual.sum() / (len(source) + len(translation)),
        np.log(reading.letter_ratio),
        np.log(len(translation) / len(source)),
        np.log(len(source)),
    ]


def _terms(standardised: np.ndarray) -> np.ndarray:
    """Each feature gets one slope below its median and another above it."""
    return np.hstack([standardised, standardised.clip(0)])


@dataclass(frozen=True)
class FirstPass:
    """A regression on the logit of the risk, and the estimates beyond which it can be trusted."""

    centres: np.ndarray  # [2, width]
    medians: np.ndarray  # of the features
    spreads: np.ndarray
    weights: np.ndarray
    intercept: float
    sound_below: float
    wrong_above: float

    @classmethod
    def fit(
        cls, readings: list[Reading], risks: np.ndarray, is_spoilt: np.ndarray, threshold: float
    ) -> "FirstPass | None":
        """Returns None if there are too few pairs on either side of the reviewer's threshold."""
        is_sound = ~is_spoilt & (risks <= threshold)
        is_wrong = is_spoilt & (risks > threshold)
        if min(is_sound.sum(), is_wrong.sum()) < LEAST_EXAMPLES:
            return None
        sound = [readings[place].states for place in np.flatnonzero(is_sound)]
        centres = np.stack([np.concatenate(side).mean(0) for side in zip(*sound, strict=True)])
        values = np.array([features(reading, centres) for reading in readings])
        medians = np.median(values, 0)
        spreads = values.std(0).clip(_LEAST_SPREAD)
        risks = risks.clip(_LEAST_RISK, 1 - _LEAST_RISK)
        logits = np.log(risks / (1 - risks))
        ridge = fit_ridge(_terms((values - medians) / spreads), logits, np.arange(len(logits)))
        estimates = sigmoid(ridge.unseen)
        sound_below = float(np.quantile(estimates[is_wrong], SPOILT_SHARE_PASSED))
        wrong_above = float(np.quantile(estimates[is_sound], 1 - SOUND_SHARE_FAILED))
        limits = min(sound_below, threshold), max(wrong_above, threshold)
        return cls(centres, medians, spreads, ridge.weights, ridge.intercept, *limits)

    def estimates(self, readings: Sequence[Reading]) -> list[float]:
        values = np.array([features(reading, self.centres) for reading in readings])
        standardised = (values.reshape(-1, len(self.medians)) - self.medians) / self.spreads
        return sigmoid((_terms(standardised) * self.weights).sum(1) + self.intercept).tolist()

    def settles(self, estimate: float) -> bool:
        return not self.sound_below <= estimate <= self.wrong_above

    def stored(self) -> dict[str, Any]:
        return {part.name: np.asarray(getattr(self, part.name)).tolist() for part in fields(self)}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "FirstPass":
        arrays: dict[str, Any] = {
            name: np.array(value, np.float32)
            for name, value in stored.items()
            if isinstance(value, list)
        }
        return cls(**stored | arrays)
