"""Joins the plan to Snakemake. The Snakefile and its rules know of nothing but this class."""

import os
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from snakemake.exceptions import WorkflowError

from spa_nmt.common.progress import show_on_terminal
from spa_nmt.pipeline.plan.folders import DONE
from spa_nmt.pipeline.plan.graph import Job, Plan, job_name_of
from spa_nmt.pipeline.plan.rules import FOLDER_RULES, TRAINING_RULES
from spa_nmt.pipeline.plan.targets import PREFLIGHT, make_preflight_plan
from spa_nmt.pipeline.run import declarations, launch, status
from spa_nmt.pipeline.run.launch import exit_on_user_error
from spa_nmt.pipeline.run.overrides import apply_overrides, command_line_of
from spa_nmt.pipeline.run.preflight import Allowance, finish_preflight
from spa_nmt.pipeline.run.slurm import repair_plugin

NO_JOB = "-"  # a pattern that no folder's name matches


class Flow:
    def __init__(self, workflow: Any) -> None:
        """Reads and checks the config. A job on a cluster reads its run's frozen plan instead."""
        show_on_terminal()
        self._workflow = workflow
        command_line = command_line_of(workflow)
        self._overrides = apply_overrides(workflow, command_line.profiles)
        self._is_preflight = set(command_line.targets) == {PREFLIGHT}
        repair_plugin(jobs_are_short=self._is_preflight)
        with exit_on_user_error():
            self._real_plan = self._read_plan()
            self.plan = self._real_plan
            if self._is_preflight:
                self.plan = make_preflight_plan(self._real_plan)
        self.root = self.plan.root.as_posix()
        self.threads = self.plan.config["engine"]["threads"]
        self._files_by_rule: dict[str, Sequence[str]] = {}
        self._started: list[Job] = []

    def _read_plan(self) -> Plan:
        if self._workflow.remote_exec:
            return Plan.load(Path(os.environ["SPA_RUN"]) / "plan.json")
        settings = self._workflow.config_settings
        files = [Path(file) for file in settings.configfiles]
        return launch.plan_for(files, dict(settings.config), self._overrides.device)

    # What the rules are written with.

    def folder(self, rule: str, leaves: Sequence[str]) -> str:
        """Declares the files, by name or pattern, that each of a rule's jobs leaves in its folder.

        Snakemake is only told of the marker that ends the job, because it deletes the outputs that
        it knows of whenever a job starts or fails, and a training job must resume from its own.
        """
        self._files_by_rule[rule] = leaves
        if rule in TRAINING_RULES:  # these share a prefix, so each lists its folders
            names = [job.name for job in self.plan.graph.jobs.values() if job.rule == rule]
            pattern = "|".join(map(re.escape, names)) or NO_JOB
        else:
            pattern = f"{FOLDER_RULES[rule].prefix}[^/]+"
        return f"{self.root}/{{job,{pattern}}}/{DONE}"

    def gpus(self, rule: str) -> int:
        """Returns the rule's `gpu`. That is 0 where the profile uses `gres`, as the two clash."""
        uses_gpu = self.plan.config["engine"]["device"] == "cuda"
        return 1 if uses_gpu and not self._overrides.gres_gpus(rule) else 0

    def log(self, job: str = "{job}") -> str:
        return f"{self.root}/logs/{job}.log"

    def benchmark(self, job: str = "{job}") -> str:
        return f"{self.root}/benchmarks/{job}.tsv"

    def key(self, name_pattern: str) -> Callable[[Any], str]:
        """Gives a rule that publishes a parameter which changes whenever its settings do."""
        return lambda wildcards: self._job_named(name_pattern.format(**wildcards)).key

    def target(self, name: str) -> Callable[[Any], list[str]]:
        def paths(wildcards: Any) -> list[str]:
            with exit_on_user_error():
                return [self._output_path(job_name) for job_name in self.plan.target(name)]

        return paths

    def connect(self) -> None:
        """Checks the plan against the rules, and gives each what the other knows."""
        rules = {rule.name: rule for rule in self._workflow.rules}
        for rule in rules.values():
            for name, declared_input in rule.input.items():
                declared_input.paths = partial(self._input_paths, rule, name)
        gres_gpus = {name: self._overrides.gres_gpus(name) for name in rules}
        for job in self.plan.graph.jobs.values():
            declarations.check_inputs(job, self.plan.graph, rules[job.rule], self._files_by_rule)
            job.stage = rules[job.rule].shellcmd.function
            job.leaves = list(self._files_by_rule.get(job.rule, []))
            job.gres_gpus = gres_gpus[job.rule]

    def _job_named(self, name: str) -> Job:
        if name in self.plan.graph.jobs:
            return self.plan.graph.jobs[name]
        table = Path(name).stem
        system_bundles = "/".join(name.split("/")[:2])
        reason = self.plan.unavailable.get(table) or self.plan.unavailable.get(system_bundles)
        raise WorkflowError(reason or f"{name} is not part of this experiment.")

    def _output_path(self, job_name: str) -> str:
        return f"{self.root}/{self.plan.graph.jobs[job_name].output}"

    def _input_paths(self, rule: Any, input_name: str, wildcards: Any) -> list[str]:
        """A job that serves as two of a rule's inputs is listed under the first."""
        job_name = wildcards.get("job")
        if not job_name:
            job_name = str(rule.output[0]).format(**wildcards).removeprefix(f"{self.root}/")
        input_name_of_job: dict[str, str] = {}
        for name, refs in self._job_named(job_name).inputs.items():
            for ref in refs:
                input_name_of_job.setdefault(job_name_of(ref), name)
        makers = sorted(job for job, name in input_name_of_job.items() if name == input_name)
        return [self._output_path(maker) for maker in makers]

    # What Snakemake calls as a run starts and ends.

    def start(self) -> None:
        job_of_output = {self._output_path(name): job for name, job in self.plan.graph.jobs.items()}
        pending = self._workflow.dag.needrun_jobs()
        self._started = [job_of_output[job.output[0]] for job in pending if job.output]
        if self._workflow.local_exec:  # on a cluster each job has a time limit of its own
            launch.group_small_jobs(self._started)
        with exit_on_user_error():
            run_folder = launch.start(self.plan, self._started, self._forced_jobs())
        os.environ["SPA_RUN"] = str(run_folder)

    def _forced_jobs(self) -> list[Job]:
        """Returns the jobs that --force, --forcerun or --forceall names."""
        options = self._workflow.dag_settings
        if options.forceall:
            return self._started
        names = set(options.forcerun)
        if options.forcetargets:
            names |= set(options.targets)
        rules_and_paths = {os.path.relpath(name) for name in names}
        return [
            job
            for job in self._started
            if job.rule in rules_and_paths or self._output_path(job.name) in rules_and_paths
        ]

    def failed(self) -> None:
        status.link_names(self.plan)
        status.show_failures(self.plan, self._started)

    def succeeded(self) -> None:
        if self._is_preflight:
            allowances = {job.rule.name: self._allowance(job) for job in self._workflow.dag.jobs}
            finish_preflight(self.plan, self._real_plan, allowances)
            return
        status.link_names(self.plan)
        status.show_results(self.plan, set(self._workflow.dag_settings.targets) or {"all"})

    def _allowance(self, snakemake_job: Any) -> Allowance:
        resources = snakemake_job.resources
        gpus = int(resources.get("gpu") or 0) or self._overrides.gres_gpus(snakemake_job.rule.name)
        uses_gpus = gpus and self.plan.config["engine"]["device"] == "cuda"
        megabytes = resources.get("mem_mb")
        return Allowance(
            memory_bytes=megabytes * 1_000_000 if isinstance(megabytes, int) else None,
            minutes=resources.get("runtime"),
            devices=gpus if uses_gpus else max(1, snakemake_job.threads),
        )
