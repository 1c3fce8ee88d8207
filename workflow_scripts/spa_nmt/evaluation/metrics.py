"""The registry of plug-in metrics of translation quality."""

from collections.abc import Callable, Sequence

import numpy as np

from spa_nmt.common.errors import SpaError, explain

Metric = Callable[[list[str], list[str], list[str]], Sequence[float]]
BUILT_IN = ("bleu", "chrf")
_METRICS: dict[str, Metric] = {}


def register_metric(name: str) -> Callable[[Metric], Metric]:
    """Adds the decorated function to the `metrics` table.

    It takes the sources, translations and references, and returns a score for each sentence.
    """

    def register(metric: Metric) -> Metric:
        _METRICS[name] = metric
        return metric

    return register


def sentence_scores(
    name: str, sources: list[str], translations: list[str], references: list[str]
) -> np.ndarray:
    """Calls a registered metric, and raises SpaError if it fails or gives the wrong numbers."""
    try:
        scores = np.array(_METRICS[name](sources, translations, references), float)
    except Exception as error:  # the user's code can raise anything
        raise SpaError(f"The metric {name} failed: {explain(error)}") from error
    if scores.shape != (len(sources),) or not np.isfinite(scores).all():
        raise SpaError(
            f"The metric {name} must give one finite number for each of {len(sources):,} sentences."
        )
    return scores
