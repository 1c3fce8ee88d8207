"""Two repairs to Snakemake's SLURM plug-in, which is pinned, and which the tests run on a real SLURM."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import snakemake_executor_plugin_slurm as plugin

from spa_nmt.common.progress import log

_query, _account_arguments = plugin.query_job_status, plugin.Executor.get_account_arg
_preempted: Counter[str] = Counter()


async def _query_with_preemptions(*arguments: Any) -> Any:
    """The plug-in waits for SLURM to requeue a pre-empted job. One that stays so was cancelled, and is retried."""
    states, seconds = await _query(*arguments)
    for job, state in (states or {}).items():
        _preempted[job] = _preempted[job] + 1 if state == "PREEMPTED" else 0
        if _preempted[job] == 2:
            log.warning(
                f"SLURM pre-empted job {job} and did not requeue it. It goes on while it has `retries` left."
            )
        if _preempted[job]:
            states[job] = "CANCELLED" if _preempted[job] > 1 else "PENDING"
    return states, seconds


def _account_unless_declined(executor: Any, job: Any) -> Iterator[str]:
    """The plug-in accepts `slurm-no-account`, and then guesses one all the same."""
    declined = executor.workflow.executor_settings.no_account and not job.resources.get(
        "slurm_account"
    )
    return iter([""]) if declined else _account_arguments(executor, job)


def repair_plugin() -> None:
    plugin.query_job_status = _query_with_preemptions
    plugin.Executor.get_account_arg = _account_unless_declined
