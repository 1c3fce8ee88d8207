"""The settings with which a bundle decodes."""

from dataclasses import dataclass, fields
from typing import Any

from spa_nmt.common.errors import SpaError, check_number

# The least and the most that each number may be.
LIMITS = {
    "beam": (1, 1000),
    "lenpen": (-10, 10),
    "max_len_a": (0, 1000),
    "max_len_b": (1, 100_000),
    "dropout_samples": (0, 1000),
    "seed": (0, 2**63 - 1),
}
WHOLE_NUMBERS = ("beam", "dropout_samples", "seed")
MOST_BEAMS = 10_000  # of one sentence, over all its dropout samples
ESTIMATORS = ("sampled", "second_order")
HUGGINGFACE_SEARCH: dict[str, Any] = {"lenpen": 1.0}  # ranks hypotheses as transformers does
LANGUAGE_MODEL_SEARCH: dict[str, Any] = {
    "beam": 1,
    "lenpen": 1.0,
    "max_len_a": 3.0,
    "max_len_b": 20,
}


@dataclass(frozen=True)
class Decoding:
    """Settings that have been checked."""

    beam: int = 4
    lenpen: float = 0.6  # Hypotheses are ranked by log-probability / length ** lenpen.
    max_len_a: float = 2.0  # A translation has at most a * source length + b tokens.
    max_len_b: int = 10
    dropout_samples: int = 0
    seed: int = 0  # of the dropout masks
    estimator: str = "sampled"  # of a student's uncertainty; one of ESTIMATORS

    def __post_init__(self) -> None:
        for name, (least, most) in LIMITS.items():
            check_number(name, getattr(self, name), least, most, whole=name in WHOLE_NUMBERS)
        if self.dropout_samples == 1:
            raise SpaError("dropout_samples must be 0, or at least 2: one sample has no spread.")
        if self.beam * self.dropout_samples > MOST_BEAMS:
            raise SpaError(
                f"beam times dropout_samples may be at most {MOST_BEAMS:,}. Lower one of them."
            )
        if self.estimator not in ESTIMATORS:
            raise SpaError(
                f"Unknown estimator '{self.estimator}'. Choose {' or '.join(ESTIMATORS)}."
            )


def decoding_options(options: object) -> dict[str, Any]:
    """Returns the decoding settings that were given among a command's parsed options."""
    values = {field.name: getattr(options, field.name, None) for field in fields(Decoding)}
    return {name: value for name, value in values.items() if value is not None}
