"""How well a score tells out-of-domain sentences, the positives, from in-domain ones. All in percent."""

import math
from collections import defaultdict

import numpy as np

from spa_nmt.evaluation.bootstrap import resampled_ranks

LEAST_MATCHED = 10  # sentences, for a comparison at equal lengths


def resampled_auroc(
    inside: np.ndarray, outside: np.ndarray, inside_counts: np.ndarray, outside_counts: np.ndarray
) -> np.ndarray:
    """P(outside > inside) + P(outside = inside) / 2, for each row of counts of the sentences."""
    beaten = resampled_ranks(inside, inside_counts, outside)
    return 100 * (beaten * outside_counts).sum(1) / (inside_counts.sum(1) * outside_counts.sum(1))


def auroc(inside: np.ndarray, outside: np.ndarray) -> float:
    return float(
        resampled_auroc(inside, outside, np.ones((1, len(inside))), np.ones((1, len(outside))))[0]
    )


def fpr_at_95_tpr(inside: np.ndarray, outside: np.ndarray) -> float:
    """The share of in-domain sentences flagged by the highest threshold that flags 95% of the others."""
    threshold = np.sort(outside)[-math.ceil(0.95 * len(outside) - 1e-9)]
    return float(100 * (inside >= threshold).mean())


def match_lengths(inside: list[int], outside: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The largest samples of two sets that have as many sentences of each length, so length says nothing."""
    places: dict[int, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, lengths in enumerate((inside, outside)):
        for place in np.random.default_rng(side).permutation(len(lengths)):
            places[lengths[place]][side].append(place)
    pairs = np.array(
        [pair for both in places.values() for pair in zip(*both, strict=False)], int
    ).reshape(-1, 2)
    return np.sort(pairs[:, 0]), np.sort(pairs[:, 1])
