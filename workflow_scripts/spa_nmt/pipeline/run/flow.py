"""What the Snakefile and its rules are wired to."""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from snakemake.exceptions import WorkflowError

from spa_nmt.common.progress import show_on_terminal
from spa_nmt.pipeline.plan.graph import DONE, RULES, TRAINING_RULES, Job, Plan, job_of
from spa_nmt.pipeline.run import declarations, launch, status
from spa_nmt.pipeline.run.overrides import apply_overrides
from spa_nmt.pipeline.run.slurm import repair_plugin


class Flow:
    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        show_on_terminal()
        repair_plugin()
        self._overrides = apply_overrides(workflow)
        if workflow.remote_exec:
            self.plan = Plan.load(Path(os.environ["SPA_RUN"]) / "plan.json")
        else:
            files, overrides = (
                list(map(Path, workflow.config_settings.configfiles)),
                dict(workflow.config_settings.config),
            )
            self.plan = launch.or_exit(
                lambda: launch.plan_for(files, overrides, self._overrides.device)
            )
        self.root, engine = self.plan.root.as_posix(), self.plan.config["engine"]
        self.threads = engine["threads"]
        self._by_output = {
            f"{self.root}/{job.output}": job for job in self.plan.graph.jobs.values()
        }

    def folder(self, rule: str) -> str:
        """The marker of a finished folder. The training rules share theirs, so each lists its own jobs."""
        own = "|".join(
            re.escape(job.name) for job in self.plan.graph.jobs.values() if job.rule == rule
        )
        return f"{self.root}/{{job,{own or '-' if rule in TRAINING_RULES else RULES[rule].prefix + '[^/]+'}}}/{DONE}"

    def gpus(self, rule: str) -> int:
        """None where the profile asks in SLURM's other way, which would clash."""
        return int(
            self.plan.config["engine"]["device"] == "cuda" and not self._overrides.gres_gpus(rule)
        )

    def log(self, job: str = "{job}") -> str:
        return f"{self.root}/logs/{job}.log"

    def benchmark(self, job: str = "{job}") -> str:
        return f"{self.root}/benchmarks/{job}.tsv"

    def _job(self, name: str) -> Job:
        if name not in self.plan.graph.jobs:
            reason = self.plan.unavailable.get(Path(name).stem) or self.plan.unavailable.get(
                str(Path(name).parents[1])
            )
            raise WorkflowError(reason or f"{name} is not part of this experiment.")
        return self.plan.graph.jobs[name]

    def _paths(self, names: list[str]) -> list[str]:
        return [f"{self.root}/{self.plan.graph.jobs[name].output}" for name in names]

    def _input(self, rule: Any, name: str, wildcards: Any) -> list[str]:
        """A job that serves as two inputs is listed under the first."""
        output = wildcards.get("job") or str(rule.output[0]).format(**wildcards).removeprefix(
            f"{self.root}/"
        )
        first = {
            job_of(ref): key
            for key, refs in reversed(self._job(output).inputs.items())
            for ref in refs
        }
        return self._paths(sorted(job for job, key in first.items() if key == name))

    def key(self, pattern: str) -> Callable[[Any], str]:
        """Of a job that writes under a fixed name."""
        return lambda wildcards: self._job(pattern.format(**wildcards)).key

    def target(self, name: str) -> Callable[[Any], list[str]]:
        return lambda wildcards: self._paths(launch.or_exit(lambda: self.plan.target(name)))

    def connect(self) -> None:
        """Checks the plan against the rules, and gives each what the other knows."""
        rules = {rule.name: rule for rule in self._workflow.rules}
        for rule in rules.values():
            for name, declared in rule.input.items():
                declared.paths = partial(self._input, rule, name)
        gres = {rule: self._overrides.gres_gpus(rule) for rule in rules}
        for job in self.plan.graph.jobs.values():
            declarations.check(job, self.plan, rules)
            job.stage, job.gres_gpus = rules[job.rule].shellcmd.function, gres[job.rule]

    def start(self) -> None:
        asked = self._workflow.dag_settings
        forced = {
            os.path.relpath(name)
            for name in (*asked.forcerun, *(asked.targets if asked.forcetargets else ()))
        }
        self._started = [
            self._by_output[job.output[0]]
            for job in self._workflow.dag.needrun_jobs()
            if job.output
        ]
        again = [
            job
            for job in self._started
            if asked.forceall or {job.rule, f"{self.root}/{job.output}"} & forced
        ]
        if self._workflow.local_exec:  # a cluster's jobs have limits of their own
            launch.group_small_jobs(self._started)
        os.environ["SPA_RUN"] = str(
            launch.or_exit(lambda: launch.start(self.plan, self._started, again))
        )

    def failed(self) -> None:
        status.link_names(self.plan)
        status.show_failures(self.plan, self._started)

    def succeeded(self) -> None:
        status.link_names(self.plan)
        status.show_results(self.plan, set(self._workflow.dag_settings.targets) or {"all"})
