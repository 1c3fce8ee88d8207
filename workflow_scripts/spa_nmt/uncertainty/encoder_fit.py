"""The recipes of `ood_score` called `encoder` and `two_encoders`, and what `leverage` shares.

`encoder` reads the translator's encoder alone. `two_encoders` reads a sentence encoder too.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from safetensors.numpy import save

from spa_nmt.common.errors import SpaError
from spa_nmt.records import Record
from spa_nmt.uncertainty.distance import EncoderGaussian, RelativeDistance
from spa_nmt.uncertainty.embedding_fit import Embed, EmbeddingFit
from spa_nmt.uncertainty.ood_features import Scalings, Values

Encode = Callable[[list[list[int]]], Iterable[np.ndarray]]  # gives each sentence's [n, d] states

ENCODER_FEATURES = ("mahalanobis", "token_distance")
# Beside these two, `mahalanobis` would add only that a sentence is short (see the t5-small study).
TWO_ENCODER_FEATURES = ("token_distance", "embedding_distance")
LEAST_SENTENCES = 40
MOST_FITTED = 2000  # sentences whose states are held in memory at once
RANDOM_SHARE = 0.5  # of the background's tokens


def _held_out_count(sentences: int) -> int:
    """Returns how many sentences set the threshold.

    That is half of a few, three tenths of a thousand, and all that the fit has no room for.
    """
    return max(min(sentences // 2, 200), 3 * sentences // 10, sentences - MOST_FITTED)


def distinct_indices(sources: list[list[int]]) -> list[int]:
    """Returns where each sentence first occurs, or refuses if they are too few for a fit.

    A blank one has only its end token, and is left out.
    """
    first_index: dict[tuple[int, ...], int] = {}
    for index, ids in enumerate(sources):
        if len(ids) > 1:
            first_index.setdefault(tuple(ids), index)
    if len(first_index) < LEAST_SENTENCES:
        raise SpaError(
            f"ood_score needs at least {LEAST_SENTENCES} distinct sentences, "
            f"and there are {len(first_index)}."
        )
    return list(first_index.values())


def with_random_tokens(
    ids: list[int], ordinary_ids: np.ndarray, rng: np.random.Generator
) -> list[int]:
    is_replaced = rng.random(len(ids)) < RANDOM_SHARE
    mixed = np.where(is_replaced, rng.choice(ordinary_ids, len(ids)), ids)
    return [*mixed[:-1].tolist(), ids[-1]]  # the end token stays


def _fit_gaussians(
    sources: list[list[int]], encode: Encode, ordinary_ids: np.ndarray, rng: np.random.Generator
) -> tuple[EncoderGaussian, RelativeDistance]:
    """Returns the Gaussian of the sentences' mean states, and the pair for their tokens' states."""
    states = list(encode(sources))
    background = list(encode([with_random_tokens(ids, ordinary_ids, rng) for ids in sources]))
    mean_states = np.stack([sentence.mean(0) for sentence in states])
    tokens = RelativeDistance(
        EncoderGaussian.fit(np.concatenate(states)).in_fp32(),
        EncoderGaussian.fit(np.concatenate(background)).in_fp32(),
    )
    return EncoderGaussian.fit(mean_states).in_fp32(), tokens


@dataclass(frozen=True)
class EncoderFit:
    """The Gaussians of in-domain text, and the scores of in-domain text that they have not seen."""

    sentence: EncoderGaussian  # of mean states
    tokens: RelativeDistance
    scaling: np.ndarray  # [2, features]: the mean and the standard deviation of each feature
    held_out: np.ndarray  # scores, from which a threshold can be set for any rate
    embedding: EmbeddingFit | None = None  # with the `two_encoders` recipe

    @property
    def features(self) -> tuple[str, ...]:
        return TWO_ENCODER_FEATURES if self.embedding else ENCODER_FEATURES

    @property
    def scalings(self) -> Scalings:
        return {
            name: {"slope": 0.0, "mean": mean, "std": std, "weight": 1 / len(self.features)}
            for name, (mean, std) in zip(self.features, self.scaling.T.tolist(), strict=True)
        }

    @classmethod
    def fit(
        cls,
        sources: Iterable[list[int]],
        encode: Encode,
        ordinary: np.ndarray,
        texts: Sequence[str] = (),
        embed: Embed | None = None,
    ) -> "EncoderFit":
        """Fits the recipe to in-domain sentences, which it divides at random into three parts.

        One part fits the Gaussians, one scales the features, and one gives `held_out`.

        ordinary: the ids that may be put into the background.
        texts, embed: for `two_encoders`, the text of each source, and the sentence encoder.
        """
        sources = list(sources)
        if embed and len(texts) != len(sources):
            raise ValueError(f"{len(texts)} texts for {len(sources)} sources")
        distinct = distinct_indices(sources)
        rng = np.random.default_rng(0)
        shuffled = [distinct[place] for place in rng.permutation(len(distinct))]
        held_out_count = _held_out_count(len(shuffled))
        scaling_count = max(8, (len(shuffled) - held_out_count) // 7)
        unseen = shuffled[: held_out_count + scaling_count]
        fitting = shuffled[held_out_count + scaling_count :]

        fitting_ids = [sources[index] for index in fitting]
        sentence, tokens = _fit_gaussians(fitting_ids, encode, ordinary, rng)
        columns: dict[str, list[float]] = {"mahalanobis": [], "token_distance": []}
        for states in encode([sources[index] for index in unseen]):
            columns["mahalanobis"].append(math.log(sentence.distance(states.mean(0)) + 1e-8))
            columns["token_distance"].append(tokens.mean(states))
        embedding = None
        if embed:
            embedding = EmbeddingFit.fit([texts[index] for index in fitting], embed)
            embeddings = embed([texts[index] for index in unseen])
            columns["embedding_distance"] = embedding.log_distance(embeddings).tolist()

        features = TWO_ENCODER_FEATURES if embedding else ENCODER_FEATURES
        values = np.column_stack([columns[name] for name in features])
        means = values[held_out_count:].mean(0)
        deviations = values[held_out_count:].std(0).clip(1e-6)
        held_out = ((values[:held_out_count] - means) / deviations).mean(1)
        return cls(sentence, tokens, np.stack([means, deviations]), held_out, embedding)

    def values(self, record: Record) -> Values:
        """Returns the features of a record that has its token distance."""
        assert record.token_distance is not None
        mean_distance = float(self.sentence.distance(record.encoder_mean))
        values = {
            "mahalanobis": math.log(max(mean_distance, 1e-8)),
            "token_distance": record.token_distance,  # it can be negative, so it stands as it is
        }
        if self.embedding:
            if record.source_embedding is None:
                raise SpaError(
                    "The `two_encoders` recipe needs each source's embedding, which saved records "
                    "lack.",
                    "Call `add_embeddings` on them first.",
                )
            distance = self.embedding.log_distance(record.source_embedding)
            values["embedding_distance"] = float(distance)
        return values

    def to_bytes(self) -> bytes:
        gaussians = {
            "sentence": self.sentence,
            "own": self.tokens.in_domain,
            "background": self.tokens.background,
        }
        arrays = {"scaling": self.scaling, "held_out": self.held_out}
        if self.embedding:
            gaussians["embedding"] = self.embedding.gaussian
            arrays["embedding.probe"] = self.embedding.probe
        for name, gaussian in gaussians.items():
            arrays |= gaussian.arrays(name)
        return save(arrays)

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "EncoderFit":
        """Raises KeyError or ValueError if the arrays are damaged."""
        sentence, in_domain, background = (
            EncoderGaussian.from_arrays(arrays, name, arrays["sentence.mean"].shape)
            for name in ("sentence", "own", "background")
        )
        embedding = None
        if "embedding.mean" in arrays:
            probe = arrays["embedding.probe"]
            gaussian = EncoderGaussian.from_arrays(arrays, "embedding", probe.shape)
            embedding = EmbeddingFit(gaussian, probe)
        tokens = RelativeDistance(in_domain, background)
        return cls(sentence, tokens, arrays["scaling"], arrays["held_out"], embedding)
