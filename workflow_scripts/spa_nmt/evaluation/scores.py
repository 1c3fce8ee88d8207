"""Every detector's score for each sentence of a set. Higher means less certain."""

import numpy as np

from spa_nmt.corpus.dictionary import UNK
from spa_nmt.errors import SpaError
from spa_nmt.records import Record
from spa_nmt.uncertainty.calibration import Calibration, TrainingText, unigram_surprisal
from spa_nmt.uncertainty.mistakes import error_score
from spa_nmt.uncertainty.sequences import MEASURES, beam_weighted

Scores = dict[str, np.ndarray]


def token_scores(records: list[Record], temperature: float) -> Scores:
    """The beam-weighted token measures: TU, KU and the rest that the model has."""
    return {name: np.array([beam_weighted(r, name, temperature) for r in records]) for name in records[0].best.measures}


def model_scores(
    records: list[Record], temperature: float, text: TrainingText, calibration: Calibration | None
) -> Scores:
    scores = token_scores(records, temperature)
    measures = {
        **MEASURES,
        "error_score": error_score,
        **({"ood_score": calibration.score} if calibration else {}),
    }
    for name, measure in measures.items():
        values = [measure(record) for record in records]
        if None not in values:
            scores[name] = np.array(values, float)
    scores["mahalanobis"] = text.encoder.distance(np.stack([record.encoder_mean for record in records]))
    for name, column in scores.items():
        if not np.isfinite(column).all():
            raise SpaError(
                f"The measure {name} is not finite for sentence {np.isfinite(column).argmin() + 1}. Check it."
            )
    return scores


def trivial_scores(records: list[Record], unigrams: np.ndarray) -> Scores:
    """What the source alone gives away."""
    sources = [record.source_ids for record in records]
    return {
        "source_length": np.array([len(ids) - 1 for ids in sources], float),
        "unknown_rate": np.array([ids.count(UNK) / max(1, len(ids) - 1) for ids in sources]),
        "unigram_surprisal": np.array([unigram_surprisal(ids, unigrams) for ids in sources]),
    }
