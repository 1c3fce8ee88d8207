"""A folder with the toy corpus and a config, in which the workflow is run as a user would."""

import contextlib
import copy
import csv
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter
from fnmatch import fnmatch
from pathlib import Path

import yaml

import toy
from cluster import wait_for
from spa_nmt.pipeline.run.commands import SNAKEFILE
from spa_nmt.pipeline.run.launch import plan_for

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
# The default scheduler starts a solver whenever a job ends, which costs more than a toy job does.
RUN = ("run", "--scheduler=greedy")


def bundle_of(system):
    """Returns the target that builds a system's bundle and nothing else."""
    return f"results/toy/bundles/{system}/seed1/bundle.json"


def trainings(jobs_by_rule):
    return sum(count for rule, count in jobs_by_rule.items() if rule.startswith("train_"))


def markdown_rows(text):
    """Returns the cells of each line of the tables in a command's output."""
    lines = [line for line in text.splitlines() if line.startswith("| ")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


class Workspace:
    def __init__(self, folder, config, spa=BIN / "spa", python=None):
        """`python` becomes the `engine.python` of each config that is written here."""
        self.folder = folder
        self.spa = spa
        self.python = python
        self.variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        toy.write_corpus(folder)
        self.configure(config)

    @property
    def results(self):
        return self.folder / "results" / "toy"

    def configure(self, config):
        self.config = config
        if self.python:
            config = config | {"engine": {"python": str(self.python), **config.get("engine", {})}}
        text = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
        (self.folder / "config.yaml").write_text(text)

    def copied_to(self, folder):
        """Returns a copy with all of its results, which a test is free to change."""
        shutil.copytree(self.folder, folder, symlinks=True, dirs_exist_ok=True)
        twin = copy.deepcopy(self)
        twin.folder = folder
        return twin

    def plan(self, config_file="config.yaml"):
        with contextlib.chdir(self.folder):
            return plan_for([Path(config_file)], {})

    def target(self, link):
        """Returns the target of the job that has this link under systems/, such as a `train`."""
        return f"results/toy/{self.plan().graph.links[f'systems/{link}']}/done.json"

    def unfinished(self, target="all", config_file="config.yaml"):
        """Counts, by rule, the jobs whose folders are still to be made. It starts no Snakemake."""
        jobs = self.plan(config_file).jobs_for(target)
        return Counter(
            job.rule for job in jobs if job.has_folder and not (self.results / job.output).exists()
        )

    def start(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, **options}
        command = [self.spa, *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.folder, env=self.variables, **options)

    def command(self, *arguments, succeeds=True):
        process = self.start(*arguments)
        output, _ = process.communicate()
        assert (process.returncode == 0) == succeeds, output[-6000:]
        return output

    def run(self, *arguments, succeeds=True):
        return self.command(*RUN, "--cores=2", *arguments, succeeds=succeeds)

    def run_until(self, pattern, *arguments):
        """Returns the driver of a run, which is still going, as soon as a result appears."""
        options = {"start_new_session": True, "stdout": subprocess.DEVNULL}
        driver = self.start(*RUN, "--cores=1", *arguments, **options)
        wait_for(lambda: any(self.results.glob(pattern)) or driver.poll() is not None, 400, 0.01)
        assert driver.poll() is None, f"the run ended before {pattern} appeared"
        return driver

    def kill_at(self, pattern, *arguments):
        driver = self.run_until(pattern, *arguments)
        os.killpg(driver.pid, signal.SIGKILL)
        driver.wait()

    def pending(self, *targets):
        """Returns how many jobs of each rule Snakemake would start."""
        _, _, after_heading = self.run("--dry-run", *targets).partition("Job stats:")
        table, _, _ = after_heading.partition("\ntotal")
        counts = re.findall(r"^(\w+) +(\d+)$", table, re.MULTILINE)
        return Counter(
            {rule: int(count) for rule, count in counts if rule not in ("all", *targets)}
        )

    def use_slurm_profile(self, **changes):
        """Writes the profile and the Snakefile that `spa init` does, with quick polls."""
        profile = shutil.copytree(ROOT / "slurm", self.folder / "slurm") / "config.yaml"
        quick_polls = {"seconds-between-status-checks": 1}
        profile.write_text(
            yaml.safe_dump(yaml.safe_load(profile.read_text()) | quick_polls | changes)
        )
        (self.folder / "Snakefile").write_text(SNAKEFILE)

    def states(self):
        """Returns what `spa status` says of each system."""
        return {system: state for system, _, state, *_ in markdown_rows(self.command("status"))[1:]}

    def table(self, name):
        with (self.results / "tables" / f"{name}.tsv").open() as stream:
            return list(csv.DictReader(stream, delimiter="\t"))

    def read(self, pattern):
        """Returns the content of the one JSON file among the results that matches."""
        (path,) = self.results.glob(pattern)
        return json.loads(path.read_text())

    def rules_true_to_their_leaves(self):
        """Checks that each finished job left only declared files, and returns those jobs' rules."""
        rules = set()
        for plan in self.results.glob(".runs/*/plan.json"):
            for name, job in json.loads(plan.read_bytes())["graph"]["jobs"].items():
                if (self.results / name / "result.json").exists():
                    for file in self.read(f"{name}/result.json")["files"]:
                        assert any(fnmatch(file, leaf) for leaf in job["leaves"]), (name, file)
                    rules.add(job["rule"])
        return rules

    def checksum(self, system):
        return self.read(f"bundles/{system}/seed1/bundle.json")["sha256"]["member1.safetensors"]

    def mean_loss(self, bundle, source, translation):
        """Returns the negative log-likelihood a token that `spa score` gives these files."""
        output = self.command(
            "score", "-m", bundle, "--source", source, "--translation", translation
        )
        rows = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
        tokens = sum(len(row["tokens"]) + 1 for row in rows)  # each also has an end token
        return -sum(row["log_prob"] for row in rows) / tokens
