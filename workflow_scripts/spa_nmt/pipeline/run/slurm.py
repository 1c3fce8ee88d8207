"""Repairs to Snakemake's SLURM plug-in. Its version is pinned, and tested on a real SLURM."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from typing import Any

import snakemake_executor_plugin_slurm as plugin

from spa_nmt.common.progress import log

USUAL_POLL_SECONDS = 10  # Snakemake's default for `seconds-between-status-checks`

_original_query = plugin.query_job_status
_original_account_arguments = plugin.Executor.get_account_arg
_original_sleep = plugin.Executor.sleep
_polls_since_preemption: Counter[str] = Counter()  # by SLURM's job id


async def _query_with_preemptions(*arguments: Any) -> Any:
    """The plug-in would wait for ever for SLURM to requeue a pre-empted job.

    A job that is still pre-empted at the next poll was cancelled, so Snakemake should retry it.
    """
    states, seconds = await _original_query(*arguments)
    for job_id, state in (states or {}).items():
        if state != "PREEMPTED":
            _polls_since_preemption[job_id] = 0
            continue
        _polls_since_preemption[job_id] += 1
        polls = _polls_since_preemption[job_id]
        states[job_id] = "PENDING" if polls == 1 else "CANCELLED"
        if polls == 2:
            log.warning(
                f"SLURM pre-empted job {job_id} and did not requeue it. "
                "It goes on while it has `retries` left."
            )
    return states, seconds


def _account_unless_declined(executor: Any, job: Any) -> Iterator[str]:
    """The plug-in accepts `slurm-no-account`, and then guesses an account all the same."""
    if executor.workflow.executor_settings.no_account and not job.resources.get("slurm_account"):
        return iter([""])
    return _original_account_arguments(executor, job)


def repair_plugin(jobs_are_short: bool) -> None:
    async def sleep_between_polls(executor: Any) -> None:
        """The plug-in waits 40 to 180 seconds, and ignores `seconds-between-status-checks`.

        That suits jobs that take hours, but a chain of short ones would spend its time waiting.
        """
        seconds = executor.workflow.remote_execution_settings.seconds_between_status_checks
        if jobs_are_short or seconds != USUAL_POLL_SECONDS:
            await asyncio.sleep(seconds)
        else:
            await _original_sleep(executor)

    plugin.query_job_status = _query_with_preemptions
    plugin.Executor.get_account_arg = _account_unless_declined
    plugin.Executor.sleep = sleep_between_polls
