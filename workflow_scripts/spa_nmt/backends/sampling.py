"""What all backends share in drawing translations at a temperature.

Samples show how widely one model's probability is spread. They say nothing of what it does not
know, so they give no knowledge uncertainty.
"""

from dataclasses import replace

import numpy as np
from sacrebleu.metrics.bleu import BLEU

from spa_nmt.records import Record, TemperatureSamples
from spa_nmt.uncertainty.bleu_variance import disagreement

SEED_LIMIT = 2**31  # which any server accepts


def sample_seeds(seed: int, source_ids: list[int], count: int) -> list[int]:
    """Returns a seed for each sample of a sentence, whatever batch it is in.

    The seeds of a larger `count` begin with those of a smaller one.
    """
    return np.random.default_rng([seed, *source_ids]).integers(SEED_LIMIT, size=count).tolist()


def with_consensus(record: Record, metric: BLEU) -> Record:
    """Takes a record whose hypotheses are samples, and keeps the one closest to the others.

    `metric` is the `bleu_metric` of the target language.
    """
    texts = [sample.text for sample in record.hypotheses]
    variance, closest = disagreement(texts, metric)
    samples = TemperatureSamples(texts, variance)
    return replace(record, hypotheses=[record.hypotheses[closest]], samples=samples)
