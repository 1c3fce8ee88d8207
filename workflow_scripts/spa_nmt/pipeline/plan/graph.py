"""Jobs, and the graph that they form.

A job's folder is named after the hash of its settings, and those name the folders of its inputs.
So two systems that need the same work share it, and changed settings never meet old state.
"""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import read_json, value_hash, write_json
from spa_nmt.common.planned import Ref
from spa_nmt.pipeline.config.basics import Config
from spa_nmt.pipeline.plan.folders import DONE
from spa_nmt.pipeline.plan.rules import FOLDER_RULES, PUBLISHING_VERSION

HASH_DIGITS = 12  # at the end of the name of a job's folder


def job_name_of(ref: str) -> str:
    """Returns the name of the job that a Ref points into: the first two parts of its path."""
    return "/".join(ref.split("/")[:2])


@dataclass
class Job:
    rule: str
    name: str  # its folder, or the first output of a job that publishes
    label: str  # what progress lines and errors call it
    settings: Config  # all that decides its result
    inputs: dict[str, list[str]]  # the Refs in its settings, by the names that its rule declares
    context: Config = field(default_factory=dict)  # what it needs that cannot change its result
    # These come from its rule and the profile, when Snakemake reads them.
    stage: str = ""  # the function that does the work
    leaves: list[str] = field(default_factory=list)  # patterns for the files in its folder
    gres_gpus: int = 0  # GPUs that the profile asks for by other means than `gpu`

    @property
    def has_folder(self) -> bool:
        return self.rule in FOLDER_RULES

    @property
    def needs(self) -> list[str]:
        """The names of the jobs that it reads from."""
        return sorted({job_name_of(ref) for refs in self.inputs.values() for ref in refs})

    @property
    def output(self) -> str:
        """The file that tells Snakemake that the job is finished."""
        return f"{self.name}/{DONE}" if self.has_folder else self.name

    @property
    def key(self) -> str:
        """A hash that changes whenever a job that publishes must run again.

        It covers the order of the settings, since that is the order of a table's rows.
        """
        key_order = list(_nested_keys(self.settings))
        return value_hash([PUBLISHING_VERSION, self.settings, key_order])[:16]


def _nested_keys(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield key
            yield from _nested_keys(item)


def _nested_refs(value: Any) -> Iterator[Ref]:
    if isinstance(value, Ref):
        yield value
    elif isinstance(value, dict):
        yield from _nested_refs(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _nested_refs(item)


def _named_inputs(rule: str, settings: Config) -> dict[str, list[str]]:
    """Names each input after the setting that holds it.

    The settings of a table or of the report nest deeply, so their inputs are named after the top
    folder that they lie in.
    """
    has_flat_settings = rule in FOLDER_RULES or rule == "bundle"
    inputs: dict[str, list[str]] = {}
    for key, value in settings.items():
        for ref in _nested_refs(value):
            name = key if has_flat_settings else ref.split("/")[0]
            inputs.setdefault(name, []).append(ref)
    return inputs


@dataclass
class Graph:
    jobs: dict[str, Job] = field(default_factory=dict)  # by name, each after those that it needs
    links: dict[str, str] = field(default_factory=dict)  # from paths that people can guess to Refs

    def add(self, rule: str, stem: str, label: str, settings: Config, /, **context: Any) -> Ref:
        """Adds a job with a folder, unless it is there already. `stem` helps people to find it."""
        prefix, version, hashed_as = FOLDER_RULES[rule]
        digest = value_hash([hashed_as or rule, version, settings])[:HASH_DIGITS]
        name = f"{prefix}{stem}-{digest}" if stem else f"{prefix}{digest}"
        return self.publish(rule, name, label, settings, **context)

    def publish(self, rule: str, name: str, label: str, settings: Config, /, **context: Any) -> Ref:
        """Adds a job under the given name, unless it is there already."""
        if name not in self.jobs:
            inputs = _named_inputs(rule, settings)
            self.jobs[name] = Job(rule, name, label, settings, inputs, context)
        return Ref(name)

    def link(self, name: str, ref: Ref) -> Ref:
        """Gives a Ref a second name, which becomes a symbolic link in the results."""
        self.links.setdefault(name, ref)
        return ref

    def job_of(self, ref: str) -> Job:
        return self.jobs.get(ref) or self.jobs[job_name_of(ref)]

    def behind(self, names: Iterable[str]) -> list[Job]:
        """Returns these jobs and all that they need, in an order in which they can run."""
        wanted = set()
        pending = list(names)
        while pending:
            name = pending.pop()
            if name not in wanted:
                wanted.add(name)
                pending += self.jobs[name].needs
        return [job for name, job in self.jobs.items() if name in wanted]


@dataclass
class Plan:
    config: Config
    graph: Graph = field(default_factory=Graph)
    targets: dict[str, list[str]] = field(default_factory=dict)  # each target's last jobs
    unavailable: dict[str, str] = field(default_factory=dict)  # why the config cannot give others

    @property
    def root(self) -> Path:
        """The folder of the experiment's results."""
        return Path("results") / self.config["name"]

    def target(self, name: str) -> list[str]:
        if name in self.unavailable:
            raise SpaError(self.unavailable[name])
        return self.targets[name]

    def jobs_for(self, *targets: str) -> list[Job]:
        return self.graph.behind(name for target in targets for name in self.target(target))

    def systems_by_job(self) -> dict[str, list[str]]:
        """Returns the systems that have asked for each job, by its name, in their order."""
        systems: dict[str, list[str]] = {}
        for link, ref in self.graph.links.items():
            folder, system, *_ = link.split("/")
            if folder == "systems":
                askers = systems.setdefault(self.graph.job_of(ref).name, [])
                if system not in askers:
                    askers.append(system)
        return systems

    def is_done(self, job: Job) -> bool:
        return (self.root / job.output).exists()

    def log(self, job: Job) -> Path:
        return self.root / "logs" / f"{job.name}.log"

    def attempts(self, job: Job) -> Path:
        """Returns the folder with the log of each attempt. The job's `log` links to the latest."""
        return self.root / "logs" / "attempts" / job.name

    def save(self, path: Path) -> None:
        write_json(path, asdict(self))

    @classmethod
    def load(cls, path: Path) -> "Plan":
        saved = read_json(path)
        jobs = {name: Job(**job) for name, job in saved["graph"]["jobs"].items()}
        return cls(**{**saved, "graph": Graph(jobs, saved["graph"]["links"])})
