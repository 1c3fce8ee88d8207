"""Jobs. A job's folder is named after the hash of its settings, which name the folders of its inputs.

So two systems that need the same work share it, and changed settings never meet old state.
"""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from spa_nmt.errors import SpaError
from spa_nmt.files import read_json, value_hash, write_json

DONE = "done.json"  # the one output that Snakemake knows of, and may delete
STARTED = "job.json"  # its settings, and the stamps of the inputs that its folder's state belongs to
RESULT = "result.json"  # what a finished job found, which only we delete

# Each rule's folders start with its prefix. Raise its version when its results change.
RULES = {
    "collect": ("corpus/collect-", 1),
    "tokenise": ("corpus/tokenise-", 1),
    "vocabulary": ("corpus/vocabulary-", 1),
    "binarise": ("corpus/binarise-", 1),
    "merge": ("corpus/data-bin-", 1),
    "read_set": ("sets/text-", 1),
    "describe_set": ("sets/counts-", 1),
    "adopt": ("pretrained/", 1),
    "train": ("models/", 1),
    "store": ("stores/", 1),
    "decode": ("records/", 1),
    "select": ("selection/", 1),
    "calibrate": ("calibration/", 1),
}
# These write under fixed names instead, and Snakemake compares their keys.
PUBLISHING_VERSIONS = {"bundle": 1, "table": 1, "report": 1}


class Ref(str):
    """A job's folder, or a file in it, relative to the experiment's results."""

    def __truediv__(self, name: str) -> "Ref":
        return Ref(f"{self}/{name}")


def folder_of(ref: str) -> str:
    return "/".join(ref.split("/")[:2])


@dataclass
class Job:
    rule: str
    name: str  # its folder, or for a publishing job its first output
    label: str
    settings: dict[str, Any]
    needs: list[str]
    context: dict[str, Any] = field(default_factory=dict)  # what it needs to know that cannot change its result

    @property
    def output(self) -> str:
        return f"{self.name}/{DONE}" if self.rule in RULES else self.name

    @property
    def key(self) -> str:
        return value_hash([PUBLISHING_VERSIONS.get(self.rule), self.settings, list(_key_order(self.settings))])[:16]


def _key_order(value: Any) -> Iterator[str]:
    """The order of systems and sets is the order of a table's rows."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield key
            yield from _key_order(item)


def _references(value: Any) -> Iterator[str]:
    if isinstance(value, Ref):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _references(item)


@dataclass
class Graph:
    jobs: dict[str, Job] = field(default_factory=dict)

    def add(self, rule: str, stem: str, label: str, settings: dict[str, Any], /, **context: Any) -> Ref:
        prefix, version = RULES[rule]
        name = f"{prefix}{stem}{'-' if stem else ''}{value_hash([rule, version, settings])[:12]}"
        return self.publish(rule, name, label, settings, **context)

    def publish(self, rule: str, name: str, label: str, settings: dict[str, Any], /, **context: Any) -> Ref:
        if name not in self.jobs:
            needs = sorted({ref if ref in self.jobs else folder_of(ref) for ref in _references(settings)})
            self.jobs[name] = Job(rule, name, label, settings, needs, context)
        return Ref(name)

    def behind(self, names: Iterable[str]) -> list[Job]:
        """These jobs and all that they need, in an order that can run."""
        wanted, pending = set(), list(names)
        while pending:
            if (name := pending.pop()) not in wanted:
                wanted.add(name)
                pending += self.jobs[name].needs
        return [job for name, job in self.jobs.items() if name in wanted]


@dataclass
class Plan:
    config: dict[str, Any]
    graph: Graph
    targets: dict[str, list[str]]  # the jobs behind each target
    unavailable: dict[str, str]  # why not, for the rest

    @property
    def root(self) -> Path:
        return Path("results") / self.config["name"]

    def target(self, name: str) -> list[str]:
        if name in self.unavailable:
            raise SpaError(self.unavailable[name])
        return self.targets[name]

    def save(self, path: Path) -> None:
        write_json(path, asdict(self))

    @classmethod
    def load(cls, path: Path) -> "Plan":
        saved = read_json(path)
        return cls(**{**saved, "graph": Graph({name: Job(**job) for name, job in saved["graph"]["jobs"].items()})})
