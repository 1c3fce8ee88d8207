"""Submits batches of jobs through Snakemake's SLURM plug-in, and follows them to their end."""

import asyncio
import os
import threading
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from pathlib import Path
from typing import Any

import snakemake_executor_plugin_slurm as plugin
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

from spa_nmt.common import slurm
from spa_nmt.common.progress import log
from spa_nmt.pipeline.run.cluster.submissions import Submission, Submissions

SNAKEMAKES_POLL_SECONDS = 10  # its default for `seconds-between-status-checks`
USUAL_POLL_SECONDS = 60
ENDED_STATES = frozenset(
    "BOOT_FAIL CANCELLED COMPLETED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PREEMPTED REVOKED "
    "TIMEOUT".split()
)
# A job may show one of these for a moment before SLURM requeues it.
_PASSING_STATES = ("NODE_FAIL", "PREEMPTED")
_FORGOTTEN = slurm.QueuedJob("no longer listed", "")
# For these reasons a job waits until somebody changes a limit.
_LASTING_REASONS = (
    "PartitionTimeLimit",
    "PartitionNodeLimit",
    "PartitionConfig",
    "BadConstraints",
    "InvalidAccount",
    "InvalidQOS",
    "JobHeldAdmin",
    "JobHoldMax",
    "PerJob",
)


class _Together:
    """Stands for a batch where the plug-in expects one job, whose resources they all have."""

    def __init__(self, jobs: Sequence[Any]) -> None:
        self.jobs = jobs
        self.submissions = [Submission.before(job) for job in jobs]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.jobs[0], name)

    def get_target_spec(self) -> list[Any]:
        return [spec for job in self.jobs for spec in job.get_target_spec()]

    def get_wait_for_files(self) -> list[str]:
        return sorted({file for job in self.jobs for file in job.get_wait_for_files()})


class Executor(plugin.Executor):
    """`Dispatcher` tells it what to submit together, and calls `serve` before anything else."""

    def __init__(self, workflow: Any, logger: Any) -> None:
        # A driver that is itself a job must not pass that job's settings on. The plug-in would
        # also drop SLURM_CONF, without which some sites' clients cannot find their cluster.
        for name in list(os.environ):
            if name.startswith("SLURM_") and name != "SLURM_CONF":
                del os.environ[name]
        self.batches: list[list[Any]] = []  # those to submit next
        self.submitting = threading.Lock()  # held from sbatch until the job is on record
        self._poll_seconds = workflow.remote_execution_settings.seconds_between_status_checks
        self._spared: set[Any] = set()  # jobs whose last attempt is not to count
        self._polls_in_passing: Counter[str] = Counter()  # by SLURM's id
        self._reasons_told: set[str] = set()
        super().__init__(workflow, logger)

    def serve(self, job_name: str, submissions: Submissions, jobs_are_short: bool) -> None:
        self.run_uuid = job_name  # the plug-in names every job so
        self._submissions = submissions
        if self._poll_seconds == SNAKEMAKES_POLL_SECONDS and not jobs_are_short:
            self._poll_seconds = USUAL_POLL_SECONDS

    def queue(self) -> dict[str, slurm.QueuedJob] | None:
        """Returns the jobs of this experiment, whichever driver has submitted them."""
        return slurm.jobs_named(self.run_uuid, self._submitted_job_clusters)

    # Submitting

    def run_jobs(self, jobs: Sequence[Any]) -> None:
        while self.batches:
            batch = self.batches.pop(0)
            for job in batch:
                self.run_job_pre(job)
            with self.submitting:
                self.run_job(_Together(batch))

    def format_job_exec(self, job: Any) -> str:
        """One Snakemake runs a batch's jobs in turn, in the batch script and without srun."""
        in_turn = f"--executor local --cores {job.threads} --keep-going"
        return f"{super().format_job_exec(job)} {in_turn}"

    def get_account_arg(self, job: Any) -> Iterator[str]:
        """The plug-in accepts `slurm-no-account`, and then guesses an account all the same."""
        if self.executor_settings.no_account and not job.resources.get("slurm_account"):
            return iter([""])
        return super().get_account_arg(job)

    def _report_job_submission_threadsafe(self, job_info: SubmittedJobInfo) -> None:
        batch: Any = job_info.job
        for submission in batch.submissions:
            submission.slurm_id = job_info.external_jobid
            submission.slurm_log = str((job_info.aux or {})["slurm_logfile"])
        self._submissions.add(batch.submissions)
        for job in batch.jobs:
            self.follow(job)

    def _report_job_error_threadsafe(self, job_info: SubmittedJobInfo, msg: str) -> None:
        """Is called when sbatch fails. That is no fault of the jobs while SLURM itself is down."""
        batch: Any = job_info.job
        if self.queue() is not None:
            for job in batch.jobs:
                self.report_job_error(SubmittedJobInfo(job), msg=msg)
            return
        log.warning("SLURM does not answer. The run goes on when it does.")
        while self.queue() is None:
            time.sleep(self._poll_seconds)
        for job in batch.jobs:
            self._submit_again(job)

    # Following

    def follow(self, job: Any) -> None:
        """Watches a job that is on record."""
        slurm_id = self._submissions.of(job).slurm_id
        self.report_job_submission(SubmittedJobInfo(job, external_jobid=slurm_id))

    async def sleep(self) -> None:
        """Wakes each second, so that the driver's end does not wait for the next poll."""
        next_poll = time.monotonic() + self._poll_seconds
        while self.wait and time.monotonic() < next_poll:
            await asyncio.sleep(min(1, self._poll_seconds))

    async def check_active_jobs(
        self, active_jobs: list[SubmittedJobInfo]
    ) -> AsyncIterator[SubmittedJobInfo]:
        """Yields the jobs that go on, and reports the others.

        The plug-in's own check loses all its jobs when SLURM does not answer, and waits for ever
        for one that SLURM has forgotten, or has pre-empted and not requeued.
        """
        queue = self.queue() if active_jobs else None
        batches: dict[str, list[SubmittedJobInfo]] = defaultdict(list)
        for job_info in active_jobs:
            batches[str(job_info.external_jobid)].append(job_info)
        for slurm_id, batch in batches.items():
            if queue is not None and self._has_ended(slurm_id, queue.get(slurm_id, _FORGOTTEN)):
                self._report_end(batch, slurm_id, queue.get(slurm_id, _FORGOTTEN).state)
            else:
                for job_info in batch:
                    yield job_info

    def _has_ended(self, slurm_id: str, queued: slurm.QueuedJob) -> bool:
        if queued.state in _PASSING_STATES:
            self._polls_in_passing[slurm_id] += 1
            return self._polls_in_passing[slurm_id] > 1
        del self._polls_in_passing[slurm_id]
        if queued.state == "PENDING":
            self._warn_if_stuck(slurm_id, queued.reason)
        return queued.state in ENDED_STATES or queued is _FORGOTTEN

    def _warn_if_stuck(self, slurm_id: str, reason: str) -> None:
        """By default SLURM accepts a job that its partition can never run."""
        if reason not in self._reasons_told and any(part in reason for part in _LASTING_REASONS):
            self._reasons_told.add(reason)
            log.warning(
                f"Warning: SLURM will not start job {slurm_id} ({reason}). Lower the rule's "
                "`runtime` or other resources in the profile, or choose another partition. Then "
                f"stop the driver, run `scancel --name={self.run_uuid} --state=PENDING`, and "
                "start again."
            )

    def _report_end(self, batch: Sequence[SubmittedJobInfo], slurm_id: str, state: str) -> None:
        submissions = [self._submissions.of(job_info.job) for job_info in batch]
        has_made_progress = any(submission.has_made_progress() for submission in submissions)
        slurm_log = submissions[0].slurm_log
        if state == "COMPLETED" and not self.executor_settings.keep_successful_logs:
            Path(slurm_log).unlink(missing_ok=True)
        unfinished = []
        for job_info, submission in zip(batch, submissions, strict=True):
            if state == "COMPLETED" or submission.has_finished():
                self.report_job_success(job_info)
            else:
                unfinished.append(job_info)
        ending = f"SLURM job {slurm_id} is {state}"
        if unfinished and has_made_progress:
            log.info(f"{ending}. It made progress, so it goes on without using a retry.")
        for job_info in unfinished:
            if has_made_progress:
                self._submit_again(job_info.job)
            else:
                self.report_job_error(job_info, msg=f"{ending}. ", aux_logs=[slurm_log])

    def _submit_again(self, job: Any) -> None:
        self._spared.add(job)
        self.workflow.scheduler.error_callback(job)

    # The scheduler calls these two, and the second just before it decides on a retry.

    def handle_job_success(self, job: Any) -> None:
        self._submissions.forget([str(job.output[0])])

    def handle_job_error(self, job: Any) -> None:
        if job in self._spared:
            self._spared.remove(job)
            job.attempt = 0  # the scheduler adds one, so only failures in a row count


def replace_plugins_executor() -> None:
    ExecutorPluginRegistry().get_plugin("slurm").executor = Executor
