"""How well a score tells out-of-domain sentences from in-domain ones, in percent.

`inside` holds the in-domain sentences' scores, and `outside` the others', which should be higher.
"""

import math
from collections import defaultdict

import numpy as np

from spa_nmt.evaluation.bootstrap import resampled_ranks

LEAST_MATCHED = 10  # sentences, for a comparison at equal lengths


def resampled_auroc(
    inside: np.ndarray, outside: np.ndarray, inside_counts: np.ndarray, outside_counts: np.ndarray
) -> np.ndarray:
    """Returns P(outside > inside) + P(outside = inside) / 2, for each row of counts."""
    beaten = resampled_ranks(inside, inside_counts, outside)
    return 100 * (beaten * outside_counts).sum(1) / (inside_counts.sum(1) * outside_counts.sum(1))


def auroc(inside: np.ndarray, outside: np.ndarray) -> float:
    """Returns the area under the ROC curve, where 50 is chance."""
    each_once = np.ones((1, len(inside))), np.ones((1, len(outside)))
    return float(resampled_auroc(inside, outside, *each_once)[0])


def fpr_at_95_tpr(inside: np.ndarray, outside: np.ndarray) -> float:
    """Returns the share of `inside` flagged by the highest threshold to flag 95% of `outside`."""
    to_flag = math.ceil(0.95 * len(outside) - 1e-9)
    threshold = np.sort(outside)[-to_flag]
    return float(100 * (inside >= threshold).mean())


def _indices_by_length(lengths: list[int], seed: int) -> dict[int, list[int]]:
    indices = defaultdict(list)
    for index in np.random.default_rng(seed).permutation(len(lengths)):
        indices[lengths[index]].append(index)
    return indices


def match_lengths(inside: list[int], outside: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Samples two sets, given their sentences' lengths, so that length cannot tell them apart.

    Returns the indices of the largest samples that have equally many sentences of each length.
    """
    outside_by_length = _indices_by_length(outside, seed=1)
    inside_sample: list[int] = []
    outside_sample: list[int] = []
    for length, inside_indices in _indices_by_length(inside, seed=0).items():
        outside_indices = outside_by_length.get(length, [])
        count = min(len(inside_indices), len(outside_indices))
        inside_sample += inside_indices[:count]
        outside_sample += outside_indices[:count]
    return np.array(sorted(inside_sample), int), np.array(sorted(outside_sample), int)
