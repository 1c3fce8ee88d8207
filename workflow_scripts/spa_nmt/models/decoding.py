"""How a bundle decodes."""

from dataclasses import dataclass
from typing import Any

from spa_nmt.common.errors import SpaError

HUGGINGFACE_SEARCH: dict[str, Any] = {"lenpen": 1.0}  # as transformers ranks hypotheses


@dataclass(frozen=True)
class Decoding:
    beam: int = 4
    lenpen: float = 0.6
    max_len_a: float = 2.0  # a translation has at most a * source length + b tokens
    max_len_b: int = 10
    dropout_samples: int = 0
    seed: int = 0  # of the dropout masks
    estimator: str = "sampled"  # or "second_order"

    def __post_init__(self) -> None:
        if self.beam < 1 or self.max_len_b < 1 or self.max_len_a < 0 or self.seed < 0:
            raise SpaError("beam and max_len_b must be at least 1, and max_len_a and seed at least 0.")
        if self.dropout_samples < 0 or self.dropout_samples == 1:
            raise SpaError("dropout_samples must be 0, or at least 2: one sample has no spread.")
        if self.estimator not in ("sampled", "second_order"):
            raise SpaError(f"Unknown estimator '{self.estimator}'. Choose sampled or second_order.")
