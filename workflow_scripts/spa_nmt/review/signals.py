"""What a translating model says about a translation, in the form that the reviewer reads."""

from typing import NamedTuple


class ModelSignals(NamedTuple):
    """A model's figures for one whole translation, whether it made it or only scored it."""

    log_prob: float  # of all its tokens
    token_count: int  # with each sentence's end token
    word_log_probs: list[float]
    total_uncertainty: float | None
    knowledge_uncertainty: float | None
    error_score: float
