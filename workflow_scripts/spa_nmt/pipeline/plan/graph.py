"""Jobs. A job's folder is named after the hash of its settings, which name the folders of its inputs.

So two systems that need the same work share it, and changed settings never meet old state.
"""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import read_json, value_hash, write_json

DONE = "done.json"  # the one output that Snakemake knows of, and may delete
STARTED = "job.json"  # its settings, and the fingerprints of the inputs that its folder's state belongs to
RESULT = "result.json"  # what a finished job found, which only we delete
FINGERPRINT = "stamp"  # the key, in those files, of a hash of a folder's content
LOCK, FORCED = ".lock", ".forced"


class Kind(NamedTuple):
    prefix: str  # of its folders
    version: int  # raise it when the stage's results change
    hashed_as: str = ""  # if not by the rule's own name, which would change the folders' names


TRAINING_RULES = ("train_standard", "train_cycle", "train_student", "train_refit")
GPU_RULES = (
    *TRAINING_RULES,
    "self_translate",
    "store",
    "fit_encoder",
    "decode",
    "score",
    "calibrate",
)
# Other names for rules, in Snakemake's options. The more general come first.
ALIASES = {"gpu_jobs": GPU_RULES, "train": TRAINING_RULES, "adopt": ("import_model",)}
RULES = {
    "collect": Kind("corpus/collect-", 1),
    "self_translate": Kind("corpus/translated-", 1),
    "tokenise": Kind("corpus/tokenise-", 1),
    "vocabulary": Kind("corpus/vocabulary-", 1),
    "binarise": Kind("corpus/binarise-", 1),
    "merge": Kind("corpus/data-bin-", 1),
    "read_set": Kind("sets/text-", 1),
    "describe_set": Kind("sets/counts-", 1),
    "read_labels": Kind("sets/labels-", 1),
    "import_model": Kind("pretrained/", 1, "adopt"),
    **dict.fromkeys(TRAINING_RULES, Kind("models/", 1, "train")),
    "store": Kind("stores/", 1),
    "fit_encoder": Kind("encoders/", 1),
    "decode": Kind("records/", 1),
    "score": Kind("scores/", 1),
    "select": Kind("selection/", 1),
    "calibrate": Kind("calibration/", 1),
}
# Bundles, tables and the report have fixed names instead, and Snakemake compares their keys.
PUBLISHING_VERSION = 1


class Ref(str):
    """A job's folder, or a file in it, relative to the experiment's results."""

    def __truediv__(self, name: str) -> "Ref":
        return Ref(f"{self}/{name}")


def job_of(ref: str) -> str:
    """A job's name is the first two parts of the path of anything that other jobs read of it."""
    return "/".join(ref.split("/")[:2])


@dataclass
class Job:
    rule: str
    name: str  # its folder, or for a publishing job its first output
    label: str
    settings: dict[str, Any]
    inputs: dict[
        str, list[str]
    ]  # other jobs' folders and files, by the names that its rule declares
    context: dict[str, Any] = field(
        default_factory=dict
    )  # what it needs to know that cannot change its result
    stage: str = ""  # the function that its rule names
    gres_gpus: int = 0  # those that its profile asks for by other means than `gpu`

    @property
    def needs(self) -> list[str]:
        return sorted({job_of(ref) for refs in self.inputs.values() for ref in refs})

    @property
    def output(self) -> str:
        return f"{self.name}/{DONE}" if self.rule in RULES else self.name

    @property
    def key(self) -> str:
        return value_hash([PUBLISHING_VERSION, self.settings, list(_key_order(self.settings))])[:16]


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
    links: dict[str, str] = field(
        default_factory=dict
    )  # from names that a person can guess, to folders and files

    def add(
        self, rule: str, stem: str, label: str, settings: dict[str, Any], /, **context: Any
    ) -> Ref:
        prefix, version, hashed_as = RULES[rule]
        name = f"{prefix}{stem}{'-' if stem else ''}{value_hash([hashed_as or rule, version, settings])[:12]}"
        return self.publish(rule, name, label, settings, **context)

    def publish(
        self, rule: str, name: str, label: str, settings: dict[str, Any], /, **context: Any
    ) -> Ref:
        """An input is named after its setting; those of a table or the report, which nest deeply, after its folder."""
        if name not in self.jobs:
            inputs: dict[str, list[str]] = {}
            for key, ref in (
                (key, ref) for key, value in settings.items() for ref in _references(value)
            ):
                inputs.setdefault(
                    key if rule in (*RULES, "bundle") else ref.split("/")[0], []
                ).append(ref)
            self.jobs[name] = Job(rule, name, label, settings, inputs, context)
        return Ref(name)

    def link(self, name: str, ref: Ref) -> Ref:
        self.links.setdefault(name, ref)
        return ref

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

    def is_done(self, job: Job) -> bool:
        return (self.root / job.output).exists()

    def log(self, job: Job) -> Path:
        return self.root / "logs" / f"{job.name}.log"

    def save(self, path: Path) -> None:
        write_json(path, asdict(self))

    @classmethod
    def load(cls, path: Path) -> "Plan":
        saved = read_json(path)
        jobs = {name: Job(**job) for name, job in saved["graph"]["jobs"].items()}
        return cls(**{**saved, "graph": Graph(jobs, saved["graph"]["links"])})
