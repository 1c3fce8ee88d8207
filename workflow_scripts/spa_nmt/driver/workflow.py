"""What the Snakefile and its rules are wired to."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from snakemake.exceptions import WorkflowError

from spa_nmt.artefacts import FIGURE_FORMATS, FIGURES, TABLE_FORMATS
from spa_nmt.driver import launch
from spa_nmt.experiment.graph import DONE, RULES, Job, Plan
from spa_nmt.progress import show_on_terminal

# Snakemake reruns a rule whose command has changed, so this text never does. The run's folder holds the rest.
COMMAND = '"$SPA_RUN/job" {output[0]:q} {log[0]:q} {threads} {resources.gpu}'


class Flow:
    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        show_on_terminal()
        if workflow.remote_exec:
            self.plan = Plan.load(Path(os.environ["SPA_RUN"]) / "plan.json")
        else:
            asked = "gpu" in workflow.resource_settings.overwrite_resources.get("train", {})
            files, overrides = workflow.config_settings.configfiles, dict(workflow.config_settings.config)
            self.plan = launch.or_exit(
                lambda: launch.plan_for(list(map(Path, files)), overrides, "cuda" if asked else "cpu")
            )
        self.root = self.plan.root.as_posix()
        engine = self.plan.config["engine"]
        self.threads = engine["threads"]
        self.gpus = int(engine["device"] == "cuda")

    def output(self, rule: str) -> str:
        return f"{self.root}/{RULES[rule][0]}{{job,[^/]+}}/{DONE}"

    def log(self, rule: str) -> str:
        return f"{self.root}/logs/{RULES[rule][0]}{{job}}.log"

    def _job(self, pattern: str, wildcards: Any) -> Job:
        name = (f"{RULES[pattern][0]}{{job}}" if pattern in RULES else pattern).format(**wildcards)
        if name not in self.plan.graph.jobs:
            reason = self.plan.unavailable.get(Path(name).stem) or self.plan.unavailable.get(str(Path(name).parents[1]))
            raise WorkflowError(reason or f"{name} is not part of this experiment.")
        return self.plan.graph.jobs[name]

    def _paths(self, names: list[str]) -> list[str]:
        return [f"{self.root}/{self.plan.graph.jobs[name].output}" for name in names]

    def needs(self, pattern: str) -> Callable[[Any], list[str]]:
        """`pattern` is a rule whose folders are named by hash, or the path that a publishing rule writes."""
        return lambda wildcards: self._paths(self._job(pattern, wildcards).needs)

    def key(self, pattern: str) -> Callable[[Any], str]:
        return lambda wildcards: self._job(pattern, wildcards).key

    def target(self, name: str) -> Callable[[Any], list[str]]:
        return lambda wildcards: self._paths(launch.or_exit(lambda: self.plan.target(name)))

    def table_files(self, name: str) -> list[str]:
        figures = [f"figures/{figure}.{suffix}" for figure in FIGURES.get(name, ()) for suffix in FIGURE_FORMATS]
        return [f"{self.root}/{path}" for path in (*(f"tables/{name}.{suffix}" for suffix in TABLE_FORMATS), *figures)]

    def _pending(self) -> list[Job]:
        by_output = {f"{self.root}/{job.output}": job for job in self.plan.graph.jobs.values()}
        return [by_output[job.output[0]] for job in self._workflow.dag.needrun_jobs() if job.output]

    def start(self) -> None:
        self._started = self._pending()
        os.environ["SPA_RUN"] = str(launch.or_exit(lambda: launch.start(self.plan, self._started)))

    def failed(self) -> None:
        launch.show_failures(self.plan, self._started)

    def succeeded(self) -> None:
        launch.show_headline(self.plan)
