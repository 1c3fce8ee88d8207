"""A driver that runs as a batch job, and has SLURM start it again when its time is nearly up."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from spa_nmt.common import slurm
from spa_nmt.common.files import write_text
from spa_nmt.common.progress import log
from spa_nmt.pipeline.run.cluster.dispatcher import Dispatcher

VARIABLE = "SPA_DRIVER_JOB"  # slurm/driver.sbatch sets it, so that no other job is ever requeued
FOLDER = Path(".snakemake", "drivers")
REQUEUE_ATTEMPTS = 20
REQUEUE_PAUSE_SECONDS = 20


@dataclass
class DriverJob:
    slurm_id: str
    was_restarted: bool

    @classmethod
    def of_this_process(cls) -> "DriverJob | None":
        slurm_id = os.environ.pop(VARIABLE, None)  # the jobs that it submits do not inherit it
        if not slurm_id:
            return None
        return cls(slurm_id, was_restarted=int(os.environ.get("SLURM_RESTART_COUNT", 0)) > 0)

    @property
    def _note(self) -> Path:
        return FOLDER / self.slurm_id

    def earlier_run(self) -> Path | None:
        """Returns the folder of the run that this job began before it was requeued, if it did."""
        if self.was_restarted and self._note.exists():
            return Path(self._note.read_text())
        return None

    def begin(self, run_folder: Path, dispatcher: Dispatcher) -> None:
        write_text(self._note, str(run_folder))
        if not slurm.may_be_requeued(self.slurm_id):
            log.warning(
                f"Warning: SLURM will not requeue job {self.slurm_id}, so this driver ends at its "
                "time limit. Submit it again then, and it adopts the jobs that still run."
            )
        slurm.call_before_time_limit(self.slurm_id, lambda: self._hand_over(dispatcher))

    def _hand_over(self, dispatcher: Dispatcher) -> None:
        if not dispatcher.has_worked():
            log.error(
                "Error: the driver's time is nearly up, and no job has finished or been submitted. "
                "Starting again would not help. Submit it with a longer --time."
            )
            return
        log.info("The driver's time is nearly up. It asks to be requeued, and its jobs go on.")
        for _ in range(REQUEUE_ATTEMPTS):
            with dispatcher.between_submissions():
                if slurm.requeue(self.slurm_id):
                    os._exit(0)  # as it ends, Snakemake would remove files that queued jobs need
            time.sleep(REQUEUE_PAUSE_SECONDS)
