"""A folder with the toy corpus and a config, and the workflow run in it as a user would."""

import csv
import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import yaml

import toy

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent


class Workspace:
    def __init__(self, folder, config, spa=BIN / "spa"):
        self.folder, self.spa, self.results = folder, spa, folder / "results" / "toy"
        self.variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        toy.write_corpus(folder)
        self.configure(config)

    def configure(self, config):
        self.config = config
        (self.folder / "config.yaml").write_text(
            yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
        )

    def start(self, *arguments, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, **options}
        return subprocess.Popen(
            [self.spa, *map(str, arguments)], cwd=self.folder, env=self.variables, **pipes
        )

    def command(self, *arguments, succeeds=True):
        process = self.start(*arguments)
        output, _ = process.communicate()
        assert (process.returncode == 0) == succeeds, output[-6000:]
        return output

    def run(self, *arguments, succeeds=True):
        return self.command("run", "--cores=2", *arguments, succeeds=succeeds)

    def pending(self, *targets):
        """How many jobs of each rule a run would start."""
        stats = self.run("--dry-run", *targets).split("Job stats:")[1:2]
        counts = re.findall(r"^(\w+) +(\d+)$", "".join(stats).split("\ntotal")[0], re.MULTILINE)
        return Counter(
            {rule: int(count) for rule, count in counts if rule not in ("all", *targets)}
        )

    def trainings(self, *targets):
        return sum(
            count for rule, count in self.pending(*targets).items() if rule.startswith("train_")
        )

    def table(self, name):
        with (self.results / "tables" / f"{name}.tsv").open() as stream:
            return list(csv.DictReader(stream, delimiter="\t"))

    def read(self, pattern):
        (path,) = self.results.glob(pattern)
        return json.loads(path.read_text())

    def checksum(self, system):
        return self.read(f"bundles/{system}/seed1/bundle.json")["sha256"]["member1.safetensors"]
