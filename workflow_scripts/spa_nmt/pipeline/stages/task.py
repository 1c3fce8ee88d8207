"""A job as its stage sees it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from spa_nmt.common.artefacts import RECORDS, SET, UNIGRAMS
from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import file_hash, read_json
from spa_nmt.common.plugins import load_plugin
from spa_nmt.data.hub import HubModel
from spa_nmt.data.sources import FILE_KEYS
from spa_nmt.pipeline.plan.graph import FINGERPRINT, RESULT, STARTED, Job, job_of
from spa_nmt.records import Record, load_records
from spa_nmt.text.loading import load_tokenizer
from spa_nmt.text.tokenizer import Tokenizer

Result = dict[str, Any]


@dataclass
class Task:
    job: Job
    config: dict[str, Any]  # for what cannot change a result: the device, how often to save
    root: Path  # the experiment's results
    frozen: Path  # the run's own copy of the plan and the plug-ins
    threads: int
    gpus: int

    @property
    def folder(self) -> Path:
        return self.root / self.job.name

    @property
    def device(self) -> str:
        return self.config["engine"]["device"]

    def __getitem__(self, key: str) -> Any:
        return self.job.settings[key]

    def get(self, key: str, default: Any = None) -> Any:
        return self.job.settings.get(key, default)

    def path(self, ref: str) -> Path:
        path = self.root / ref
        if not path.exists():
            raise SpaError(
                f"{path} is missing. Delete the folder {self.root / job_of(ref)} and run again."
            )
        return path

    def result(self, ref: str) -> Result:
        return read_json(self.path(f"{job_of(ref)}/{RESULT}"))

    def fingerprint(self, ref: str) -> str:
        return self.result(ref)[FINGERPRINT]

    def is_cycle(self, ref: str) -> bool:
        return (
            read_json(self.path(f"{job_of(ref)}/{STARTED}"))["settings"]["schedule"]["schedule"]
            == "triangular"
        )

    def tokenizer(self) -> Tokenizer:
        return load_tokenizer(self.path(self.get("vocabulary") or self.job.context["vocabulary"]))

    def hub_model(self) -> HubModel | None:
        if not (described := self.job.context.get("huggingface")):
            return None
        for file in described["files"]:
            check_unchanged(file)
        return HubModel.of(described)

    def sources(self) -> Iterator[dict[str, Any]]:
        """The descriptions of the text that the job reads, each checked just before its turn."""
        for described in self.job.context["sources"]:
            for key in set(FILE_KEYS) & set(described):
                check_unchanged(described[key])
            yield described

    def text_set(self, ref: str) -> dict[str, Any]:
        """An evaluation set's `sources` and `references`."""
        return read_json(self.path(f"{ref}/{SET}"))

    def records(self, ref: str) -> list[Record]:
        return load_records(self.path(f"{ref}/{RECORDS}"))

    def unigrams(self) -> np.ndarray:
        """How often each source id occurs in the training text."""
        return np.load(self.path(f"{self['corpus']}/{UNIGRAMS}"))

    def plugin_paths(self) -> list[Path]:
        return [self.frozen / f"{digest}.py" for digest in self.get("plugins", [])]

    def load_plugins(self) -> None:
        for path in self.plugin_paths():
            load_plugin(path)

    def spent(self, refs: list[str]) -> dict[str, Any]:
        """The device time of these jobs and all that they descend from, each job once."""
        return {name: cost for ref in refs for name, cost in self.result(ref)["spent"].items()}


def check_unchanged(file: dict[str, Any]) -> None:
    """A queued job may start hours after its folder was named for a file's content."""
    if "url" not in file and "sha256" in file and file_hash(Path(file["path"])) != file["sha256"]:
        raise SpaError(f"{file['path']} has changed since this run was planned. Run again.")
