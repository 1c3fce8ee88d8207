"""The `leverage` recipe of `ood_score`, which rests on Gaussians of the encoder's token states.

A state's leverage is its squared Mahalanobis distance from in-domain tokens, over the width. The
feature `token_distance` grows when a sentence's tokens have more of it than noise explains. `drift`
is the leverage of their mean state, and grows when they all lean one way.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from safetensors.numpy import save

from spa_nmt.records import Record
from spa_nmt.segments.streams import windows
from spa_nmt.uncertainty.distance import EncoderGaussian, Moments, RelativeDistance
from spa_nmt.uncertainty.encoder_fit import Encode, distinct_indices, with_random_tokens
from spa_nmt.uncertainty.ood_features import FOLDS, Scalings, Values, fit_scalings, weighted_sum

LEVERAGE_FEATURES = ("token_distance", "drift")
_LENGTH_ADJUSTED = ("drift",)  # a mean over more tokens lies nearer the centre
_SCALING_KEYS = ("slope", "mean", "std", "weight")
_SUMMED_AT_ONCE = 64  # sentences


def _values(tokens: RelativeDistance, token_distance: float, mean_state: np.ndarray) -> Values:
    """Returns the features. The token distance can be negative, so only `drift` is a logarithm."""
    drift = float(tokens.in_domain.leverage(mean_state))
    return {"token_distance": token_distance, "drift": math.log(max(drift, 1e-8))}


def _token_moments(states: Iterable[np.ndarray]) -> Moments:
    batches = windows(iter(states), _SUMMED_AT_ONCE)
    return sum((Moments.of(np.concatenate(batch)) for batch in batches), Moments())


def _relative_distance(in_domain: list[Moments], background: list[Moments]) -> RelativeDistance:
    gaussians = (sum(parts, Moments()).gaussian().in_fp32() for parts in (in_domain, background))
    return RelativeDistance(*gaussians)


def _folds(sentences: list[list[int]]) -> Iterator[list[list[int]]]:
    """Cuts the text into consecutive parts, so that few documents lie in two of them."""
    for places in np.array_split(np.arange(len(sentences)), FOLDS):
        yield [sentences[place] for place in places]


@dataclass(frozen=True)
class LeverageFit:
    """The Gaussians of in-domain text, and that text's scores under Gaussians fitted without it."""

    sentence: EncoderGaussian  # of mean states; only the tables' `mahalanobis` reads it
    tokens: RelativeDistance
    scalings: Scalings
    held_out: np.ndarray  # a score for each distinct sentence, in the order of the text

    @classmethod
    def fit(
        cls, sources: Iterable[list[int]], encode: Encode, ordinary: np.ndarray
    ) -> "LeverageFit":
        """Fits the recipe to in-domain sentences, whose states it does not keep.

        A Gaussian finds its own sentences too near, and the other sentences of their documents too.
        So each part of the text is scored by the Gaussians of the other parts.

        ordinary: the ids that may be put into the background.
        """
        sources = list(sources)
        sentences = [sources[index] for index in distinct_indices(sources)]
        folds = list(_folds(sentences))
        rng = np.random.default_rng(0)
        in_domain = [_token_moments(encode(fold)) for fold in folds]
        background = [
            _token_moments(encode([with_random_tokens(ids, ordinary, rng) for ids in fold]))
            for fold in folds
        ]

        values = []
        mean_states = []
        for place, fold in enumerate(folds):
            others = (parts[:place] + parts[place + 1 :] for parts in (in_domain, background))
            tokens = _relative_distance(*others)
            for states in encode(fold):
                mean_states.append(states.mean(0))
                values.append(_values(tokens, tokens.mean(states), mean_states[-1]))

        lengths = [len(ids) for ids in sentences]
        scalings = fit_scalings(values, lengths, LEVERAGE_FEATURES, _LENGTH_ADJUSTED)
        scores = [weighted_sum(*pair, scalings) for pair in zip(values, lengths, strict=True)]
        sentence = EncoderGaussian.fit(np.stack(mean_states)).in_fp32()
        return cls(sentence, _relative_distance(in_domain, background), scalings, np.array(scores))

    @property
    def features(self) -> tuple[str, ...]:
        return LEVERAGE_FEATURES

    def values(self, record: Record) -> Values:
        """Returns the features of a record that has its token distance."""
        assert record.token_distance is not None
        return _values(self.tokens, record.token_distance, record.encoder_mean)

    def to_bytes(self) -> bytes:
        scalings = [[self.scalings[name][key] for key in _SCALING_KEYS] for name in self.features]
        return save(
            {
                **self.sentence.arrays("sentence"),
                **self.tokens.in_domain.arrays("own"),
                **self.tokens.background.arrays("background"),
                "scalings": np.array(scalings),
                "held_out": self.held_out,
            }
        )

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "LeverageFit":
        """Raises KeyError or ValueError if the arrays are damaged."""
        sentence, in_domain, background = (
            EncoderGaussian.from_arrays(arrays, name, arrays["sentence.mean"].shape)
            for name in ("sentence", "own", "background")
        )
        tokens = RelativeDistance(in_domain, background)
        scalings = {
            name: dict(zip(_SCALING_KEYS, numbers, strict=True))
            for name, numbers in zip(LEVERAGE_FEATURES, arrays["scalings"].tolist(), strict=True)
        }
        return cls(sentence, tokens, scalings, arrays["held_out"])
