"""How far a training run has come."""

from dataclasses import dataclass, field
from typing import Any

STATE_VERSION = 1


@dataclass
class Progress:
    """It is saved with the weights, so it counts exactly the work that was kept.

    A cycle continues the numbering of the run before it, from `first_update` and `first_epoch`.
    """

    ranks: int  # the number of devices
    first_update: int = 0
    first_epoch: int = 1
    epochs: int = 0  # those that this run has finished
    seconds: float = 0.0  # of all the devices together
    # Each update's number from 0, its learning rate and its loss.
    updates: list[list[float]] = field(default_factory=list)
    # After each epoch, the number of updates so far and the validation loss.
    validation: list[list[float]] = field(default_factory=list)
    devices: list[str] = field(default_factory=list)  # a resumed job may get another kind
    version: int = STATE_VERSION
    first_update_seconds: float = 0.0  # part of `seconds`; on a GPU it is mostly warm-up
    peak_gpu_bytes: int = 0

    def kept_epoch(self, schedule: dict[str, Any]) -> int:
        """Returns the last epoch, or with `patience` the best so far on the validation set."""
        losses = [loss for _, loss in self.validation]
        if losses and "patience" in schedule:
            return losses.index(min(losses)) + 1
        return len(losses)

    def is_finished(self, schedule: dict[str, Any]) -> bool:
        if self.epochs == schedule["epochs"]:
            return True
        epochs_without_gain = self.epochs - self.kept_epoch(schedule)
        return epochs_without_gain >= schedule.get("patience", 1)
