"""The `encoder` recipe of `ood_score`, for a model whose training text is unknown. It reads no translation."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from safetensors.numpy import load, save

from spa_nmt.common.errors import SpaError
from spa_nmt.uncertainty.distance import EncoderGaussian, RelativeDistance

FEATURES = ("mahalanobis", "token_distance")
LEAST = 40  # sentences
MOST_FITTED = 2000  # sentences whose states are held in memory
RANDOM_SHARE = 0.5  # of the background's tokens
Encode = Callable[[list[list[int]]], Iterable[np.ndarray]]  # each sentence's [n, d] states
_GAUSSIANS = ("sentence", "own", "background")


def held_out_count(sentences: int) -> int:
    """How many set the threshold: half of a few, three tenths of a thousand, and all that the fit has no room for."""
    return max(min(sentences // 2, 200), 3 * sentences // 10, sentences - MOST_FITTED)


def _values(
    sentence: EncoderGaussian, tokens: RelativeDistance, states: Iterable[np.ndarray]
) -> np.ndarray:
    return np.array(
        [[math.log(sentence.distance(own.mean(0)) + 1e-8), tokens.mean(own)] for own in states]
    )


@dataclass(frozen=True)
class EncoderFit:
    sentence: EncoderGaussian  # of mean states
    tokens: RelativeDistance
    scaling: np.ndarray  # the mean and the deviation of each of FEATURES, [2, 2]
    held_out: np.ndarray  # the scores of sentences that none of those has seen

    @classmethod
    def fit(
        cls, sources: Iterable[list[int]], encode: Encode, ordinary: np.ndarray
    ) -> "EncoderFit":
        """Three disjoint random parts fit the Gaussians, scale the features, and give `held_out`.

        `ordinary` are the ids that the background may draw.
        """
        distinct, rng = (
            [list(ids) for ids in dict.fromkeys(map(tuple, sources)) if ids[1:]],
            np.random.default_rng(0),
        )
        if len(distinct) < LEAST:
            raise SpaError(
                f"ood_score needs at least {LEAST} distinct sentences, and there are {len(distinct)}."
            )
        shuffled = [distinct[place] for place in rng.permutation(len(distinct))]
        held = held_out_count(len(shuffled))
        scaled = held + max(8, (len(shuffled) - held) // 7)

        def spoilt(ids: list[int]) -> list[int]:
            drawn = np.where(
                rng.random(len(ids)) < RANDOM_SHARE, rng.choice(ordinary, len(ids)), ids
            )
            return [*drawn[:-1].tolist(), ids[-1]]

        states, background = (
            list(encode(shuffled[scaled:])),
            list(encode(list(map(spoilt, shuffled[scaled:])))),
        )
        sentence = EncoderGaussian.fit(np.stack([own.mean(0) for own in states])).narrowed()
        tokens = RelativeDistance(
            *(EncoderGaussian.fit(np.concatenate(x)).narrowed() for x in (states, background))
        )
        values = _values(sentence, tokens, encode(shuffled[:scaled]))
        scaling = np.stack([values[held:].mean(0), values[held:].std(0).clip(1e-6)])
        return cls(sentence, tokens, scaling, ((values[:held] - scaling[0]) / scaling[1]).mean(1))

    def to_bytes(self) -> bytes:
        gaussians = zip(
            _GAUSSIANS, (self.sentence, self.tokens.own, self.tokens.background), strict=True
        )
        arrays = {
            f"{name}.{part}": array for name, own in gaussians for part, array in vars(own).items()
        }
        return save(arrays | {"scaling": self.scaling, "held_out": self.held_out})

    @classmethod
    def from_bytes(cls, data: bytes) -> "EncoderFit":
        arrays = load(data)
        sentence, *tokens = gaussians = [
            EncoderGaussian(arrays[f"{n}.mean"], arrays[f"{n}.whitening"]) for n in _GAUSSIANS
        ]
        shapes = {(own.mean.shape * 2, own.whitening.shape) for own in gaussians}
        if shapes != {(sentence.whitening.shape,) * 2} or not all(
            np.isfinite(x).all() for x in arrays.values()
        ):
            raise ValueError("its Gaussians are not whole")
        return cls(sentence, RelativeDistance(*tokens), arrays["scaling"], arrays["held_out"])
