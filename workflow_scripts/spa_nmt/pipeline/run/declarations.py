"""What a rule declares, and the check that holds the plan to it."""

import re
from collections.abc import Callable
from fnmatch import fnmatch
from typing import Any

from spa_nmt.pipeline.plan.graph import Job, Plan, job_of

# Snakemake reruns a rule whose command has changed, so this text never does. The run's folder holds the rest.
COMMAND = '"$SPA_RUN/job" {output[0]:q} {log[0]:q} {threads} {resources.gpu}'


class Stage(str):
    """A rule's shell command, which knows the function that it runs."""

    function: str


def stage(function: str) -> Stage:
    """`module:function`, in spa_nmt.pipeline.stages."""
    command = Stage(COMMAND)
    command.function = function
    return command


class made_by:
    """An input, and the rules that may make it. The plan says which of their jobs do."""

    paths: Callable[[Any], list[str]]

    def __init__(self, *rules: str) -> None:
        self.rules = rules

    def __call__(self, wildcards: Any) -> list[str]:
        return self.paths(wildcards)


def left_by(rule: Any) -> list[str]:
    """The file names and patterns after "Leaves" in its docstring."""
    return re.findall("`(.*?)`", (rule.docstring or "").partition("Leaves")[2])


def check(job: Job, plan: Plan, rules: dict[str, Any]) -> None:
    for name, refs in job.inputs.items():
        allowed = getattr(rules[job.rule].input.get(name), "rules", ())
        for ref in set(refs):
            maker, file = plan.graph.jobs[job_of(ref)].rule, ref.removeprefix(job_of(ref))[1:]
            if maker not in allowed:
                raise RuntimeError(
                    f"Rule {job.rule} does not declare {name}=made_by('{maker}'), which {job.name} reads."
                )
            if file and not any(fnmatch(file, pattern) for pattern in left_by(rules[maker])):
                raise RuntimeError(
                    f"Rule {maker} does not say that it leaves `{file}`, which {job.name} reads."
                )
