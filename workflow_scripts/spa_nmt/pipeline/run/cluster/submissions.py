"""The record of what has been submitted, from which a later driver adopts the jobs."""

import threading
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from spa_nmt.common.artefacts import STATE
from spa_nmt.common.errors import check_version
from spa_nmt.common.files import read_json, write_json
from spa_nmt.pipeline.plan.folders import PROGRESS, modification_time

VERSION = 1
FILE = "submissions.json"


def _is_new(path: Path, modified_before: int | None) -> bool:
    return modification_time(path) not in (None, modified_before)


def _saved_state(output: Path) -> Path:
    """Returns the file that a job writes again whenever it has come further."""
    progress = output.with_name(PROGRESS)
    return progress if progress.exists() else output.with_name(STATE)


@dataclass
class Submission:
    """The last submission of one of Snakemake's jobs. The jobs of a batch share their SLURM id."""

    slurm_id: str
    slurm_log: str
    output: str
    params: list[str]  # which tell a bundle from an earlier one of the same name
    attempt: int
    output_modified: int | None  # these two are the files' times before the job could start
    state_modified: int | None

    @classmethod
    def before(cls, job: Any) -> "Submission":
        """Describes a job that is about to be submitted, and so has no id or log yet."""
        output = Path(job.output[0])
        return cls(
            slurm_id="",
            slurm_log="",
            output=str(output),
            params=[str(value) for value in job.params],
            attempt=job.attempt,
            output_modified=modification_time(output),
            state_modified=modification_time(_saved_state(output)),
        )

    def has_finished(self) -> bool:
        return _is_new(Path(self.output), self.output_modified)

    def has_made_progress(self) -> bool:
        has_saved = _is_new(_saved_state(Path(self.output)), self.state_modified)
        return has_saved or self.has_finished()


class Submissions:
    """They are found by their job's first output, and saved whenever they change."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE
        self._lock = threading.Lock()
        self.by_output: dict[str, Submission] = {}
        if self._path.exists():
            saved = read_json(self._path)
            check_version(str(self._path), saved.get("version"), VERSION)
            self.by_output = {entry["output"]: Submission(**entry) for entry in saved["jobs"]}

    def of(self, job: Any) -> Submission:
        return self.by_output[str(job.output[0])]

    def add(self, submissions: list[Submission]) -> None:
        with self._lock:
            self.by_output |= {submission.output: submission for submission in submissions}
            self._save()

    def forget(self, outputs: list[str]) -> None:
        with self._lock:
            for output in outputs:
                self.by_output.pop(output, None)
            self._save()

    def _save(self) -> None:
        jobs = [asdict(submission) for submission in self.by_output.values()]
        write_json(self._path, {"version": VERSION, "jobs": jobs})
