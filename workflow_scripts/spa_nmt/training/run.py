"""One training job, described in full, so that each rank of it can start from this alone."""

from dataclasses import dataclass, field
from typing import Any


class Interrupted(Exception):
    """The job saved its state and stopped, because its time limit is near."""


@dataclass
class Run:
    folder: str
    data: str  # fairseq's data-bin, with the languages `source` and `target`
    seed: int
    optimiser: dict[str, Any]  # what all of an experiment's training has in common
    schedule: dict[str, Any]  # with `epochs` and `average`
    objective: dict[str, Any]
    architecture: dict[str, Any] | None = None  # for a new model
    start: str | None = None  # a checkpoint whose weights to start from
    continues: str | None = None  # the state of the cycle before this one
    teachers: list[str] = field(default_factory=list)
    store: dict[str, Any] | None = None  # its shards and its identity
    plugins: list[str] = field(default_factory=list)
    device: str = "cpu"
    device_name: str = ""
    threads: int = 1
    save_seconds: float = 900
    label: str = ""
    events: str | None = None  # a folder for TensorBoard
