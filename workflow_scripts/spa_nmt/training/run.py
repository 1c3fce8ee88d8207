"""One training job, described in full, so that each of its ranks can start from this alone."""

from dataclasses import dataclass, field
from typing import Any


class Interrupted(Exception):
    """The job saved its state and stopped, because its time limit is near."""


@dataclass
class Run:
    folder: str  # where the state and the finished checkpoints go
    data: str  # fairseq's data-bin, with the languages `source` and `target`
    seed: int
    optimiser: dict[str, Any]  # the settings that all of an experiment's training has in common
    schedule: dict[str, Any]  # the learning rates, `epochs`, and how many of them to `average`
    objective: dict[str, Any]  # the `kind` of loss, and its settings
    architecture: dict[str, Any] | None = None  # for a new model
    start: str | None = None  # a checkpoint whose weights to start from
    continues: str | None = None  # the state of the cycle before this one, with its optimiser
    teachers: list[str] = field(default_factory=list)  # checkpoints that predict for each batch
    store: dict[str, Any] | None = None  # or the `shards` and `identity` of stored predictions
    plugins: list[str] = field(default_factory=list)
    device: str = "cpu"
    device_name: str = ""  # as the tables name the hardware
    threads: int = 1
    save_seconds: float = 900  # between two saves of the state
    label: str = ""  # starts each line of the log
    events: str | None = None  # a folder for TensorBoard
    # With this, only an adapter is trained: its `rank`, `alpha`, `dropout` and `modules`, and the
    # `scale_rank` of any scale head. The other two settings apply only then.
    adapter: dict[str, Any] | None = None
    fsdp: bool = False  # whether the ranks each hold only a share of the frozen base
    recompute: bool = False  # whether activations are computed again, to save their memory

    @property
    def scale_start(self) -> str:
        """How a new scale head starts: `constant` or `random`."""
        return self.objective.get("scale_start", "constant")
