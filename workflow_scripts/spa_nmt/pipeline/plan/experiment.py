"""The experiment as a table sees it when it asks for its inputs."""

from typing import Any

from spa_nmt.common.errors import SpaError
from spa_nmt.pipeline.config.inputs import has_references
from spa_nmt.pipeline.config.loading import Config
from spa_nmt.pipeline.plan.data_jobs import DataJobs
from spa_nmt.pipeline.plan.graph import Graph, Ref
from spa_nmt.pipeline.plan.model_jobs import Model, ModelJobs


class Experiment:
    def __init__(self, graph: Graph, config: Config) -> None:
        self.config, self.data = config, DataJobs(graph, config)
        self.models = ModelJobs(graph, config, self.data)
        self.systems, self.compare = config["systems"], config["compare"]
        self.tests, self.ood = list(config["data"]["test"]), list(config["data"]["ood"])
        self.scored = [name for name in self.tests if has_references(self.data.sources[name])]

    def can(self, system: str, ability: str) -> bool:
        return self.models.abilities[self.systems[system]["student"]][ability]

    def runs(self, system: str, **changes: Any) -> list[Model]:
        """A model for each seed."""
        return [self.models.model(system, seed, **changes) for seed in self.models.seeds(system)]

    def records(self, model: Model, sets: list[str]) -> dict[str, Ref]:
        return {name: self.models.records(model, name) for name in sets}

    def references(self) -> dict[str, Ref]:
        if not self.scored:
            raise SpaError(
                "No set in data.test has references, so there is no BLEU. Give one a `target`."
            )
        return {name: self.data.sets[name] for name in self.scored}

    def evaluation(self, *keys: str) -> Config:
        return {key: self.config["evaluation"][key] for key in keys}

    def mixes(self) -> dict[str, list[Ref]]:
        """The parts of each set under data.retention."""
        retention = self.config["data"]["retention"]
        return {
            name: [self.data.read_set(name, part) for part in source["mix"]]
            for name, source in retention.items()
        }
