"""How a bundle decodes."""

from dataclasses import dataclass, fields
from typing import Any

from spa_nmt.common.errors import SpaError, check_number

LIMITS = {
    "beam": (1, 1000),
    "lenpen": (-10, 10),
    "max_len_a": (0, 1000),
    "max_len_b": (1, 100_000),
    "dropout_samples": (0, 1000),
    "seed": (0, 2**63 - 1),
}
MOST_BEAMS = 10_000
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
        for name, (least, most) in LIMITS.items():
            check_number(
                name,
                getattr(self, name),
                least,
                most,
                whole=name in ("beam", "dropout_samples", "seed"),
            )
        if self.dropout_samples == 1:
            raise SpaError("dropout_samples must be 0, or at least 2: one sample has no spread.")
        if self.beam * self.dropout_samples > MOST_BEAMS:
            raise SpaError(
                f"beam times dropout_samples may be at most {MOST_BEAMS:,}. Lower one of them."
            )
        if self.estimator not in ("sampled", "second_order"):
            raise SpaError(f"Unknown estimator '{self.estimator}'. Choose sampled or second_order.")


def decoding_options(options: object) -> dict[str, Any]:
    """The settings that a command's options give."""
    given = {field.name: getattr(options, field.name, None) for field in fields(Decoding)}
    return {name: value for name, value in given.items() if value is not None}
