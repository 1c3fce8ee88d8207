"""Learning rates, as pure functions of the number of updates."""

import math
from dataclasses import dataclass
from typing import Any

# `warmup: auto` is this share of the updates, up to this many.
AUTO_WARMUP_SHARE = 0.15
AUTO_WARMUP_MOST = 4000


@dataclass(frozen=True)
class Schedule:
    kind: str  # inverse_sqrt, linear or triangular
    start: float  # the rate at the first update
    peak: float
    warmup: int  # the updates from `start` to `peak`, unless the schedule is a triangle
    updates: int

    @classmethod
    def of(cls, settings: dict[str, Any], updates: int) -> "Schedule":
        """Reads the `schedule` of a `Run` that has so many updates in all."""
        warmup = settings.get("warmup", 0)
        if warmup == "auto":
            warmup = min(AUTO_WARMUP_MOST, math.ceil(AUTO_WARMUP_SHARE * updates))
        return cls(settings["schedule"], settings["warmup_from"], settings["lr"], warmup, updates)

    def __call__(self, update: int) -> float:
        """Returns the rate after so many updates. A triangle is back at `start` after the last."""
        rise = self.peak - self.start
        if self.kind == "triangular":
            distance_from_middle = abs(2 * update / self.updates - 1)
            return self.start + rise * max(0, 1 - distance_from_middle)
        if update < self.warmup:
            return self.start + rise * update / self.warmup
        if self.kind == "linear":
            remaining = max(0, self.updates - update)
            return self.peak * remaining / max(1, self.updates - self.warmup)
        return self.peak * math.sqrt(max(1, self.warmup) / max(1, update))
