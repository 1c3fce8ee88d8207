"""The experiment as a table sees it when it asks for its inputs.

A table is made in two steps. While the run is planned, the table asks an `Experiment` for the jobs
whose results it will read. When those have run, it reads their results through a `Task`. The
pipeline imports the tables and provides the planners, so those are protocols here.
"""

from collections.abc import Mapping
from typing import Any, Protocol

from spa_nmt.common.errors import SpaError
from spa_nmt.common.planned import PlannedModel, Ref

# A table's settings, with the references to all that it reads. They are hashed into its job's key.
Inputs = dict[str, Any]


class DataPlanner(Protocol):
    """Plans the jobs that read and count text."""

    @property
    def corpus(self) -> Ref | None:
        """The training corpus, which an experiment on a pretrained model may lack."""

    @property
    def filtered(self) -> Ref | None:
        """The job that cuts the training text, if the config has data.filter."""

    @property
    def vocabulary(self) -> Ref: ...

    @property
    def sets(self) -> Mapping[str, Ref]:
        """The text of each validation, test and out-of-domain set, by its name."""

    def has_references(self, name: str, /) -> bool: ...

    def read_set(self, name: str, source: dict[str, Any], /) -> Ref: ...

    def description(self, name: str, /) -> Ref:
        """The job that counts a set's sentences and tokens."""

    def read_labels(self, name: str, source: dict[str, Any], /) -> Ref:
        """The job that reads a set of people's judgements."""

    def rulings(self, name: str, labels: Ref, /) -> Ref:
        """The job in which `evaluation.judge` reads that set."""


class ModelPlanner(Protocol):
    """Plans the jobs that make and use models."""

    @property
    def abilities(self) -> Mapping[str, Mapping[str, bool]]:
        """What each kind of student can do."""

    def teacher_of(self, system: str, /) -> str | None: ...

    def seeds(self, system: str, /) -> range: ...

    def model(self, name: str, seed: int, **changes: Any) -> PlannedModel:
        """The named system at this seed, with `changes` made to its settings."""

    def records(self, model: PlannedModel, name: str, text: Ref | None = None, /) -> Ref:
        """The job that translates the named set, or `text` if it is given."""

    def scores(self, model: PlannedModel, name: str, labels: Ref, /) -> Ref:
        """The job that scores the translations that people judged."""

    def calibration(self, model: PlannedModel, /) -> Ref: ...

    def student_check(self, system: str, seed: int, /) -> Ref | None:
        """The job that sets a student against its teacher, if the system has such a check."""

    def against_start(self, system: str, seed: int, /) -> Inputs:
        """The validation records of a student and of the pretrained model that it started from."""


class PoolPlanner(Protocol):
    """Plans the jobs that choose from data.pool, and that train on with what was chosen."""

    @property
    def is_translated(self) -> bool:
        """Whether the pool has references. Without them, sentences are only chosen."""

    @property
    def seeds(self) -> range: ...

    @property
    def tests(self) -> Mapping[str, Ref]:
        """The text of each set that stands for the pool's domain, by its name."""

    def model(self, role: str, seed: int, /) -> PlannedModel:
        """The system that this key of the `acquisition` section names."""

    def choice(self, way: str, seed: int, /) -> Ref: ...

    def trained(self, way: str, seed: int, /) -> PlannedModel:
        """The start, after training on with what this way has chosen."""


class Experiment:
    """Asking it for a result plans the jobs that make that result."""

    def __init__(
        self, config: dict[str, Any], data: DataPlanner, models: ModelPlanner, pool: PoolPlanner
    ) -> None:
        self.config = config
        self.data = data
        self.models = models
        self.pool = pool
        self.systems: dict[str, dict[str, Any]] = config["systems"]
        self.compare: list[str] = config["compare"]  # the systems that the tables show
        self.tests: list[str] = list(config["data"]["test"])
        self.ood: list[str] = list(config["data"]["ood"])
        self.with_references = [name for name in self.tests + self.ood if self.has_references(name)]
        self.scored = [name for name in self.tests if name in self.with_references]

    def has_references(self, set_name: str) -> bool:
        return self.data.has_references(set_name)

    def can(self, system: str, ability: str) -> bool:
        """Says whether a system's student has an ability, such as `has_scale`."""
        return self.models.abilities[self.systems[system]["student"]][ability]

    def teacher_of(self, system: str) -> str | None:
        return self.models.teacher_of(system)

    def runs(self, system: str, **changes: Any) -> list[PlannedModel]:
        """Returns the system's model for each of its seeds."""
        return [self.models.model(system, seed, **changes) for seed in self.models.seeds(system)]

    def lineage(self, system: str, **changes: Any) -> str:
        """Returns a name that is equal for systems whose seeds descend from the same trainings.

        Seed n of a system usually descends from the first training with seed n. An ensemble that
        `repeats` takes a block of those for each of its seeds, and so begins a lineage of its own.
        """
        settings = self.systems[system] | changes
        if settings.get("repeats"):
            return f"blocks of {settings['members']}"
        parents = {self.lineage(settings[key]) for key in ("start", "teacher") if key in settings}
        return " and ".join(sorted(parents)) or "own seed"

    def records(self, model: PlannedModel, sets: list[str]) -> dict[str, Ref]:
        return {name: self.models.records(model, name) for name in sets}

    def references(self) -> dict[str, Ref]:
        """Returns the test sets on which BLEU can be measured."""
        if not self.scored:
            raise SpaError(
                "No set in data.test has references, so there is no BLEU.", "Give one a `target`."
            )
        return {name: self.data.sets[name] for name in self.scored}

    def evaluation(self, *keys: str) -> Inputs:
        return {key: self.config["evaluation"][key] for key in keys}

    def mixes(self) -> dict[str, list[Ref]]:
        """Returns the parts of each set under data.retention."""
        return {
            name: [self.data.read_set(name, part) for part in source["mix"]]
            for name, source in self.config["data"]["retention"].items()
        }
