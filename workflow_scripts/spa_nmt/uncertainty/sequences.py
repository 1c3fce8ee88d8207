"""Uncertainty of a sentence, from its decode record. Higher always means less certain."""

from collections.abc import Callable

import numpy as np

from spa_nmt.records import Record

Measure = Callable[[Record], float | None]
MEASURES: dict[str, Measure] = {}


def register_measure(name: str) -> Callable[[Measure], Measure]:
    """Adds a row to `detection` and a curve to `retention` for each system where it returns no None."""

    def register(measure: Measure) -> Measure:
        MEASURES[name] = measure
        return measure

    return register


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


@register_measure("beam_score")
def beam_score(record: Record) -> float:
    """-ln p(y) / lp(y), for the translation with dropout off. The poster's confidence, negated."""
    if record.dropout:
        return -record.dropout.plain_log_prob / length_penalty(record.dropout.plain_length)
    return -record.best.log_prob / length_penalty(len(record.best.ids))


@register_measure("sequence_probability")
def sequence_probability(record: Record) -> float | None:
    """-ln(mean over dropout samples of p_i(y)) / lp(y). The poster's confidence, negated."""
    if not record.dropout:
        return None
    samples = record.dropout.sample_log_probs
    log_mean = np.logaddexp.reduce(samples) - np.log(len(samples))
    return float(-log_mean / length_penalty(record.dropout.plain_length))


@register_measure("bleu_variance")
def bleu_variance(record: Record) -> float | None:
    return record.dropout.bleu_variance if record.dropout else None
