"""The `leverage` recipe of `ood_score`, which rests on one Gaussian of the encoder's token states.

A state's leverage is its squared Mahalanobis distance from that Gaussian, over the width. The
feature `leverage` is its mean over a sentence's tokens, and grows when they scatter. `drift` is the
leverage of their mean state, and grows when they all lean one way.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from safetensors.numpy import save

from spa_nmt.records import Record
from spa_nmt.segments.streams import windows
from spa_nmt.uncertainty.distance import EncoderGaussian, Moments
from spa_nmt.uncertainty.encoder_fit import Encode, distinct_indices
from spa_nmt.uncertainty.ood_features import (
    FOLDS,
    Scalings,
    Values,
    fit_scalings,
    weighted_sum,
)

LEVERAGE_FEATURES = ("leverage", "drift")
_SCALING_KEYS = ("slope", "mean", "std", "weight")
_SUMMED_AT_ONCE = 64  # sentences


def _values(tokens: EncoderGaussian, leverages: np.ndarray, mean_state: np.ndarray) -> Values:
    """Returns the logarithms of a sentence's features, given its tokens' leverages."""
    positive = {"leverage": leverages.mean(), "drift": tokens.leverage(mean_state)}
    return {name: math.log(max(value, 1e-8)) for name, value in positive.items()}


def _moments(states: Iterable[np.ndarray]) -> tuple[Moments, Moments]:
    """Returns the moments of the sentences' tokens, and those of their mean states."""
    of_tokens = of_means = Moments()
    for sentences in windows(iter(states), _SUMMED_AT_ONCE):
        of_tokens += Moments.of(np.concatenate(sentences))
        of_means += Moments.of(np.stack([sentence.mean(0) for sentence in sentences]))
    return of_tokens, of_means


def _folds(sentences: list[list[int]]) -> Iterator[list[list[int]]]:
    """Cuts the text into consecutive parts, so that few documents lie in two of them."""
    for places in np.array_split(np.arange(len(sentences)), FOLDS):
        yield [sentences[place] for place in places]


@dataclass(frozen=True)
class LeverageFit:
    """The Gaussians of in-domain text, and that text's scores under Gaussians fitted without it."""

    sentence: EncoderGaussian  # of mean states; only the tables' `mahalanobis` reads it
    tokens: EncoderGaussian
    scalings: Scalings
    held_out: np.ndarray  # a score for each distinct sentence, in the order of the text

    @classmethod
    def fit(cls, sources: Iterable[list[int]], encode: Encode) -> "LeverageFit":
        """Fits the recipe to in-domain sentences, each of which it encodes twice.

        A Gaussian finds its own sentences too near, and the other sentences of their documents too.
        So each part of the text is scored by the Gaussian of the other parts.
        """
        sources = list(sources)
        sentences = [sources[index] for index in distinct_indices(sources)]
        folds = list(_folds(sentences))
        fold_moments = []
        of_means = Moments()
        for fold in folds:
            of_fold_tokens, of_fold_means = _moments(encode(fold))
            fold_moments.append(of_fold_tokens)
            of_means += of_fold_means

        values = []
        for place, fold in enumerate(folds):
            others = fold_moments[:place] + fold_moments[place + 1 :]
            tokens = sum(others, Moments()).gaussian().in_fp32()
            values += [
                _values(tokens, tokens.leverage(states), states.mean(0)) for states in encode(fold)
            ]

        lengths = [len(ids) for ids in sentences]
        scalings = fit_scalings(values, lengths, LEVERAGE_FEATURES, LEVERAGE_FEATURES)
        scores = [weighted_sum(*pair, scalings) for pair in zip(values, lengths, strict=True)]
        tokens = sum(fold_moments, Moments()).gaussian().in_fp32()
        return cls(of_means.gaussian().in_fp32(), tokens, scalings, np.array(scores))

    @property
    def features(self) -> tuple[str, ...]:
        return LEVERAGE_FEATURES

    def measure(self, record: Record, states: np.ndarray) -> None:
        """Gives a record what the recipe reads of its source's [tokens, d] states."""
        record.source_leverages = self.tokens.leverage(states)

    def has_measured(self, record: Record) -> bool:
        return record.source_leverages is not None

    def values(self, record: Record) -> Values:
        """Returns the logarithms of the features of a record that has passed through `measure`."""
        assert record.source_leverages is not None
        return _values(self.tokens, record.source_leverages, record.encoder_mean)

    def to_bytes(self) -> bytes:
        scalings = [[self.scalings[name][key] for key in _SCALING_KEYS] for name in self.features]
        return save(
            {
                **self.sentence.arrays("sentence"),
                **self.tokens.arrays("tokens"),
                "scalings": np.array(scalings),
                "held_out": self.held_out,
            }
        )

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "LeverageFit":
        """Raises KeyError or ValueError if the arrays are damaged."""
        shape = arrays["sentence.mean"].shape
        sentence = EncoderGaussian.from_arrays(arrays, "sentence", shape)
        tokens = EncoderGaussian.from_arrays(arrays, "tokens", shape)
        scalings = {
            name: dict(zip(_SCALING_KEYS, numbers, strict=True))
            for name, numbers in zip(LEVERAGE_FEATURES, arrays["scalings"].tolist(), strict=True)
        }
        return cls(sentence, tokens, scalings, arrays["held_out"])
