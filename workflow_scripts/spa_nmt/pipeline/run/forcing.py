"""What --force, --forcerun and --forceall apply to."""

import os
from collections.abc import Callable
from typing import Any


def adjust_forcing(
    workflow: Any, last_outputs: Callable[[str], list[str]], is_continued: bool
) -> None:
    """Makes forcing a target, such as a table, force the jobs that write it, and none before them.

    A driver that `is_continued` after its time limit forces nothing. What it forced as it began
    is marked as incomplete until it has been redone.
    """
    prepare_dag = workflow._prepare_dag

    # Snakemake has these options only after it has read the Snakefile.
    def adjust_and_prepare_dag(forceall: bool, **arguments: Any) -> None:
        options = workflow.dag_settings
        if is_continued:
            forceall = options.forceall = options.forcetargets = False
            options.forcerun = frozenset()
        outputs = [output for name in _forced_names(options) for output in last_outputs(name)]
        options.forcerun = {*options.forcerun, *outputs}
        prepare_dag(forceall=forceall, **arguments)

    workflow._prepare_dag = adjust_and_prepare_dag


def _forced_names(options: Any) -> set[str]:
    names = set(options.forcerun)
    if options.forcetargets and not options.target_jobs:  # a job on a cluster has `target_jobs`
        names |= set(options.targets) or {"all"}
    return {os.path.relpath(name) for name in names}


def is_forced(workflow: Any, rule: str, output: str) -> bool:
    options = workflow.dag_settings
    return options.forceall or not _forced_names(options).isdisjoint([rule, output])
