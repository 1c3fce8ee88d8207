"""What a rule declares, and the check that holds the plan to it."""

from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatch
from typing import Any

from spa_nmt.pipeline.plan.graph import Graph, Job

# Snakemake reruns a rule whose command has changed, so this text never changes. All else that a
# job needs is in the folder $SPA_RUN.
COMMAND = '"$SPA_RUN/job" {output[0]:q} {log[0]:q} {threads} {resources.gpu}'


class Stage(str):
    """A rule's shell command, which also knows the function that it leads to."""

    function: str


def stage(function: str) -> Stage:
    """Declares a rule's work, as `module:function` within spa_nmt.pipeline.stages."""
    command = Stage(COMMAND)
    command.function = function
    return command


class made_by:
    """Declares an input by the rules that may make it. The plan says which of their jobs do."""

    paths: Callable[[Any], list[str]]  # from a job's wildcards; set when the plan is connected

    def __init__(self, *rules: str) -> None:
        self.rules = rules

    def __call__(self, wildcards: Any) -> list[str]:
        return self.paths(wildcards)


def check_inputs(
    job: Job, graph: Graph, rule: Any, files_by_rule: Mapping[str, Sequence[str]]
) -> None:
    """Refuses a job that reads what its rule, or the rule that it reads from, does not declare."""
    for name, refs in job.inputs.items():
        declared_makers = getattr(rule.input.get(name), "rules", ())
        for ref in set(refs):
            maker = graph.job_of(ref)
            if maker.rule not in declared_makers:
                raise RuntimeError(
                    f"Rule {job.rule} does not declare {name}=made_by('{maker.rule}'), "
                    f"which {job.name} reads."
                )
            file = ref.removeprefix(maker.name).lstrip("/")
            if file and not any(fnmatch(file, pattern) for pattern in files_by_rule[maker.rule]):
                raise RuntimeError(
                    f"Rule {maker.rule} does not declare that it leaves {file}, "
                    f"which {job.name} reads."
                )
