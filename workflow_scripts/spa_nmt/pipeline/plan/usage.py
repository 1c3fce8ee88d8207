"""What one job of a preflight used. The job writes it, and the preflight's summary reads it."""

from dataclasses import asdict, dataclass
from pathlib import Path

from spa_nmt.common.files import read_json, write_json
from spa_nmt.pipeline.plan.graph import Job

FOLDER = "usage"


@dataclass
class Usage:
    """Device seconds are seconds of one GPU or, for a job without a GPU, of one busy core."""

    device: str = "CPU"
    wall_seconds: float = 0
    device_seconds: float = 0
    peak_bytes: int = 0
    peak_gpu_bytes: int = 0
    # The part of the job that grows with the text: its target tokens, and its device seconds.
    tokens: float = 0
    token_seconds: float = 0

    def save(self, root: Path, job: Job) -> None:
        write_json(root / FOLDER / f"{job.name}.json", asdict(self))

    @classmethod
    def load(cls, root: Path, job: Job) -> "Usage":
        return cls(**read_json(root / FOLDER / f"{job.name}.json"))
