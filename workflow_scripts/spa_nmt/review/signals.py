"""What a translating model says about a translation, in the form that the reviewer reads."""

import math
from typing import NamedTuple

import numpy as np

# A student that has not been refitted overstates KU many times over.
_MOST_KNOWLEDGE_UNCERTAINTY = 0.5


class ModelSignals(NamedTuple):
    """A model's figures for one whole translation, whether it made it or only scored it."""

    log_prob: float  # of all its tokens
    token_count: int  # with each sentence's end token
    word_log_probs: list[float]
    total_uncertainty: float | None
    knowledge_uncertainty: float | None
    error_score: float

    def features(self) -> np.ndarray:
        """Returns what the head weighs. A nat of KU counts as a nat of surprisal."""
        mean_surprisal = max(0.0, -self.log_prob) / max(1, self.token_count)
        knowledge = min(max(0.0, self.knowledge_uncertainty or 0.0), _MOST_KNOWLEDGE_UNCERTAINTY)
        worst_words = np.maximum(0.0, -np.sort([*self.word_log_probs] or [0.0]))[:3]
        length = math.log(min(max(1, self.token_count), 64))
        named = {
            "surprisal": math.log1p(mean_surprisal + knowledge),
            "worst_word": math.log1p(worst_words[0]),
            "three_worst_words": math.log1p(worst_words.mean()),
            "total_uncertainty": math.log1p(max(0.0, self.total_uncertainty or 0.0)),
            "penalties": math.log1p(max(0.0, self.error_score - mean_surprisal)),
            "length": length,
            "surprisal_by_length": math.log1p(mean_surprisal + knowledge) * length,
        }
        return np.array(list(named.values()))
