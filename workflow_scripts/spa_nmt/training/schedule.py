"""Learning rates, as pure functions of the update number."""

import math
from dataclasses import dataclass
from typing import Any

AUTO_WARMUP_SHARE = 0.15
AUTO_WARMUP_MOST = 4000


@dataclass(frozen=True)
class Schedule:
    kind: str  # inverse_sqrt, linear or triangular
    start: float
    peak: float
    warmup: int
    updates: int

    @classmethod
    def of(cls, settings: dict[str, Any], updates: int) -> "Schedule":
        warmup = settings.get("warmup", 0)
        if warmup == "auto":
            warmup = min(AUTO_WARMUP_MOST, math.ceil(AUTO_WARMUP_SHARE * updates))
        return cls(settings["schedule"], settings["warmup_from"], settings["lr"], warmup, updates)

    def __call__(self, update: int) -> float:
        """The rate after `update` updates. A triangle is one cycle, back at `start` after the last."""
        if self.kind == "triangular":
            return self.start + (self.peak - self.start) * max(
                0, 1 - abs(2 * update / self.updates - 1)
            )
        if update < self.warmup:
            return self.start + (self.peak - self.start) * update / self.warmup
        if self.kind == "linear":
            return self.peak * max(0, self.updates - update) / max(1, self.updates - self.warmup)
        return self.peak * math.sqrt(max(1, self.warmup) / max(1, update))
