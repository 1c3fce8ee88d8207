"""Measures of a sentence, computed from its decode record, and the one registry of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np

from spa_nmt.common.errors import SpaError
from spa_nmt.records import Record
from spa_nmt.uncertainty.calibration import Calibration
from spa_nmt.uncertainty.training_text import TrainingText, unigram_surprisal

Function = TypeVar("Function", bound=Callable[[Record], float | None])
# The retention table's two reference orders, whose names no measure may take.
CURVES = ("oracle", "random")
TOKEN_MEASURES = ("TU", "KU", "RMI", "TU_second_order", "KU_second_order", "DU")


@dataclass(frozen=True)
class Context:
    """What some measures need besides the record."""

    temperature: float = 1.0  # of the weights of the beam's hypotheses
    text: TrainingText | None = None
    calibration: Calibration | None = None
    unigrams: np.ndarray | None = None  # how often each source id occurs in the training text
    unknown: int = -1  # the id of the unknown token
    error_score: Callable[[Record], float] | None = None  # from `review.error_score`


@dataclass(frozen=True)
class Measure:
    """A number for each sentence. `compute` returns None where the measure does not apply."""

    compute: Callable[[Record, Context], float | None]
    # The tables list the kinds in this order. A `trivial` measure needs no model.
    kind: Literal["token", "decoding", "plugin", "score", "trivial"]
    confidence: bool = False  # whether higher is more certain
    # Whether, with dropout samples, it judges the translation that was made without dropout.
    of_plain_translation: bool = False

    def doubt(self, record: Record, context: Context) -> float | None:
        """Returns the measure, turned so that higher is less certain."""
        value = self.compute(record, context)
        if self.confidence and value is not None:
            return -value
        return value


def beam_weighted(record: Record, measure: str, temperature: float = 1.0) -> float | None:
    """Returns sum_b w_b * (mean of a token measure over hypothesis b).

    The weights are w = softmax(ln P(y_b) / T).
    """
    if measure not in record.best.measures:
        return None
    log_probs = np.array([hypothesis.log_prob for hypothesis in record.hypotheses]) / temperature
    weights = np.exp(log_probs - log_probs.max())
    means = np.array([hypothesis.mean(measure) for hypothesis in record.hypotheses])
    return float(weights @ means / weights.sum())


def token_measure(name: str) -> Measure:
    """Returns the sentence's measure that is made from the token measure of this name."""

    def compute(record: Record, context: Context) -> float | None:
        return beam_weighted(record, name, context.temperature)

    return Measure(compute, "token")


def length_penalty(length: int) -> float:
    """Returns lp(y) = ((5 + L) / 6)^0.6."""
    return ((5 + length) / 6) ** 0.6


def beam_score(record: Record, _: Context) -> float:
    """Returns ln p(y) / lp(y), for the translation made with dropout off."""
    if record.dropout:
        return record.dropout.plain_log_prob / length_penalty(record.dropout.plain_length)
    return record.best.log_prob / length_penalty(len(record.best.ids))


def sequence_probability(record: Record, _: Context) -> float | None:
    """Returns ln(mean over dropout samples of p_i(y)) / lp(y)."""
    if not record.dropout:
        return None
    log_probs = record.dropout.sample_log_probs
    log_mean = np.logaddexp.reduce(log_probs) - np.log(len(log_probs))
    return float(log_mean / length_penalty(record.dropout.plain_length))


def _bleu_variance(record: Record, _: Context) -> float | None:
    samples = record.dropout or record.samples
    return samples.bleu_variance if samples else None


def _error_score(record: Record, context: Context) -> float | None:
    return context.error_score(record) if context.error_score else None


def _ood_score(record: Record, context: Context) -> float | None:
    return context.calibration.score(record) if context.calibration else None


def _mahalanobis(record: Record, context: Context) -> float | None:
    return float(context.text.encoder.distance(record.encoder_mean)) if context.text else None


def _token_distance(record: Record, _: Context) -> float | None:
    return record.token_distance


def _leverage(record: Record, _: Context) -> float | None:
    return None if record.source_leverages is None else float(record.source_leverages.mean())


def _source_length(record: Record, _: Context) -> int:
    return len(record.source_ids) - 1  # without the end token


def _unknown_rate(record: Record, context: Context) -> float:
    tokens = record.source_ids[:-1]
    return tokens.count(context.unknown) / max(1, len(tokens))


def _unigram_surprisal(record: Record, context: Context) -> float | None:
    if context.unigrams is None:
        return None
    return unigram_surprisal(record.source_ids, context.unigrams)


MEASURES = {
    **{name: token_measure(name) for name in TOKEN_MEASURES},
    "beam_score": Measure(beam_score, "decoding", confidence=True, of_plain_translation=True),
    "sequence_probability": Measure(
        sequence_probability, "decoding", confidence=True, of_plain_translation=True
    ),
    "bleu_variance": Measure(_bleu_variance, "decoding"),
    "error_score": Measure(_error_score, "score"),
    "ood_score": Measure(_ood_score, "score"),
    "mahalanobis": Measure(_mahalanobis, "score"),
    "token_distance": Measure(_token_distance, "score"),
    "leverage": Measure(_leverage, "score"),
    "source_length": Measure(_source_length, "trivial"),
    "unknown_rate": Measure(_unknown_rate, "trivial"),
    "unigram_surprisal": Measure(_unigram_surprisal, "trivial"),
}


def measures_of(*kinds: str) -> dict[str, Measure]:
    """Returns the registered measures of these kinds, kind by kind."""
    return {
        name: measure
        for kind in kinds
        for name, measure in MEASURES.items()
        if measure.kind == kind
    }


def register_measure(name: str, confidence: bool = False) -> Callable[[Function], Function]:
    """Adds the decorated function of a record to the tables and to translated rows.

    A higher value means less certain, unless the measure is a `confidence`.
    """
    if name in MEASURES or name in CURVES:
        raise SpaError(
            f"A measure called '{name}' exists already.", "Register yours under another name."
        )

    def register(function: Function) -> Function:
        MEASURES[name] = Measure(lambda record, _: function(record), "plugin", confidence)
        return function

    return register
