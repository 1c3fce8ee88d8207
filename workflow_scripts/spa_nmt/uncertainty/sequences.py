"""Measures of a sentence, from its decode record, and the one registry of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np

from spa_nmt.common.errors import SpaError
from spa_nmt.records import Record
from spa_nmt.uncertainty.calibration import Calibration, TrainingText, unigram_surprisal

Function = TypeVar("Function", bound=Callable[[Record], float | None])
CURVES = ("oracle", "random")  # the names of the retention table's two reference orders


@dataclass(frozen=True)
class Context:
    """What some measures need besides the record."""

    temperature: float = 1.0
    text: TrainingText | None = None
    calibration: Calibration | None = None
    unigrams: np.ndarray | None = None  # how often each source id occurs in the training text
    unknown: int = -1  # the id of the unknown token
    error_score: Callable[[Record], float] | None = None  # from `review.error_score`


@dataclass(frozen=True)
class Measure:
    compute: Callable[[Record, Context], float | None]  # None where it does not apply
    kind: Literal["token", "decoding", "plugin", "score", "trivial"]  # in the tables' order
    confidence: bool = False  # whether higher is more certain
    of_plain_translation: bool = (
        False  # whether, with dropout samples, it judges the translation made without them
    )

    def doubt(self, record: Record, context: Context) -> float | None:
        """Higher for less certain."""
        value = self.compute(record, context)
        return -value if self.confidence and value is not None else value


def beam_weighted(record: Record, measure: str, temperature: float = 1.0) -> float | None:
    """sum_b w_b * (mean of the token measure over hypothesis b), with w = softmax(ln P(y_b) / T)."""
    if measure not in record.best.measures:
        return None
    log_probs = np.array([hypothesis.log_prob for hypothesis in record.hypotheses]) / temperature
    weights = np.exp(log_probs - log_probs.max())
    means = np.array([hypothesis.mean(measure) for hypothesis in record.hypotheses])
    return float(weights @ means / weights.sum())


def length_penalty(length: int) -> float:
    """lp(y) = ((5 + L) / 6)^0.6."""
    return ((5 + length) / 6) ** 0.6


def beam_score(record: Record, _: Context) -> float:
    """ln p(y) / lp(y), for the translation with dropout off."""
    if record.dropout:
        return record.dropout.plain_log_prob / length_penalty(record.dropout.plain_length)
    return record.best.log_prob / length_penalty(len(record.best.ids))


def sequence_probability(record: Record, _: Context) -> float | None:
    """ln(mean over dropout samples of p_i(y)) / lp(y)."""
    if not record.dropout:
        return None
    samples = record.dropout.sample_log_probs
    return float(
        (np.logaddexp.reduce(samples) - np.log(len(samples)))
        / length_penalty(record.dropout.plain_length)
    )


def token_measure(name: str) -> Measure:
    return Measure(
        lambda record, context: beam_weighted(record, name, context.temperature), "token"
    )


MEASURES = {
    **{
        name: token_measure(name)
        for name in ("TU", "KU", "RMI", "TU_second_order", "KU_second_order", "DU")
    },
    "beam_score": Measure(beam_score, "decoding", confidence=True, of_plain_translation=True),
    "sequence_probability": Measure(
        sequence_probability, "decoding", confidence=True, of_plain_translation=True
    ),
    "bleu_variance": Measure(
        lambda r, _: r.dropout.bleu_variance if r.dropout else None, "decoding"
    ),
    "error_score": Measure(lambda r, c: c.error_score(r) if c.error_score else None, "score"),
    "ood_score": Measure(lambda r, c: c.calibration.score(r) if c.calibration else None, "score"),
    "mahalanobis": Measure(
        lambda r, c: float(c.text.encoder.distance(r.encoder_mean)) if c.text else None, "score"
    ),
    "token_distance": Measure(lambda r, _: r.token_distance, "score"),
    "source_length": Measure(lambda r, _: len(r.source_ids) - 1, "trivial"),
    "unknown_rate": Measure(
        lambda r, c: r.source_ids[:-1].count(c.unknown) / max(1, len(r.source_ids) - 1), "trivial"
    ),
    "unigram_surprisal": Measure(
        lambda r, c: None if c.unigrams is None else unigram_surprisal(r.source_ids, c.unigrams),
        "trivial",
    ),
}


def measures_of(*kinds: str) -> dict[str, Measure]:
    return {
        name: measure
        for kind in kinds
        for name, measure in MEASURES.items()
        if measure.kind == kind
    }


def register_measure(name: str, confidence: bool = False) -> Callable[[Function], Function]:
    """Adds a measure to the tables and to translated rows. Higher is less certain, unless it is a `confidence`."""
    if name in MEASURES or name in CURVES:
        raise SpaError(
            f"A measure called '{name}' exists already. Register yours under another name."
        )

    def register(function: Function) -> Function:
        MEASURES[name] = Measure(lambda record, _: function(record), "plugin", confidence)
        return function

    return register
