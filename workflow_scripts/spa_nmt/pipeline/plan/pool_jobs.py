"""Plans the jobs that choose sentences from data.pool, and that train on with what was chosen."""

from functools import cached_property

from spa_nmt.common.planned import Owner, PlannedModel, Ref
from spa_nmt.pipeline.config.basics import Config, picked
from spa_nmt.pipeline.config.pool import is_translated
from spa_nmt.pipeline.config.preflight import Preflight
from spa_nmt.pipeline.plan.data_jobs import DataJobs
from spa_nmt.pipeline.plan.graph import Graph
from spa_nmt.pipeline.plan.model_jobs import ModelJobs
from spa_nmt.tables.acquisition import NAME, NOTHING, POOL, WAYS


def _owner(way: str, seed: int) -> Owner:
    bought = "nothing bought" if way == NOTHING else f"bought by {way}"
    return Owner(f"{bought}, seed {seed}", f"systems/{NAME}/seed{seed}/{way}")


class PoolJobs:
    """It adds nothing to the graph until it is asked, which needs a config with a pool."""

    def __init__(self, graph: Graph, config: Config, data: DataJobs, models: ModelJobs) -> None:
        self._graph = graph
        self._config = config
        self._data = data
        self._models = models
        self._options: Config = config.get(NAME, {})

    @property
    def is_translated(self) -> bool:
        return is_translated(self._config)

    @property
    def seeds(self) -> range:
        """A translator needs one list, so a pool without references has one seed."""
        return range(1, (self._config["seeds"] if self.is_translated else 1) + 1)

    @cached_property
    def _parts(self) -> list[Ref]:
        return [self._data.read_set(POOL, source) for source in self._config["data"]["pool"]]

    @cached_property
    def tests(self) -> dict[str, Ref]:
        """The sets that stand for the pool's domain: those named, or else a part of the pool."""
        if not self.is_translated:
            return {}
        if names := self._options["test"]:
            return {name: self._data.sets[name] for name in names}
        settings = {"parts": self._parts, "corpus": self._data.training_text}
        job = self._graph.add("hold_out", "", "hold out some of the pool", settings)
        return {POOL: self._graph.link(f"data/{POOL}-test", job)}

    @cached_property
    def _offered(self) -> Ref:
        settings = {
            "parts": self._parts,
            "sets": sorted({*self._data.sets.values(), *self.tests.values()}),
            "corpus": self._data.training_text,
            "max_words": self._config["text"]["max_words"],
        }
        job = self._graph.add("gather_pool", "", "gather the pool", settings)
        return self._graph.link(f"data/{POOL}", job)

    def model(self, role: str, seed: int) -> PlannedModel:
        """A system with fewer seeds than the experiment gives its own in turn."""
        name = self._options[role]
        seeds = self._models.seeds(name)
        return self._models.model(name, seeds[(seed - 1) % len(seeds)])

    def choice(self, way: str, seed: int) -> Ref:
        settings = {"pool": self._offered, "words": self._options["words"]}
        if ranking := WAYS[way]:
            model = self.model(ranking.role, seed)
            settings |= {
                "measure": ranking.measure,
                "records": self._models.records(model, POOL, self._offered),
                "beam_temperature": self._config["evaluation"]["beam_temperature"],
            }
            if ranking.measure == "ood_score":
                settings["calibration"] = self._models.calibration(model)
        else:
            settings["seed"] = seed
        label = f"choose by {way}, seed {seed}"
        job = self._graph.add("choose_sentences", way, label, settings)
        return self._graph.link(_owner(way, seed).link("choice"), job)

    def trained(self, way: str, seed: int) -> PlannedModel:
        owner = _owner(way, seed)
        settings = {
            "pool": self._offered,
            "choice": None if way == NOTHING else self.choice(way, seed),
            "corpus": self._data.corpus,
            "vocabulary": self._data.vocabulary,
            "seed": seed,
            **picked(self._options, ("words", "replay")),
        }
        if preflight := Preflight.of(self._config):
            settings["tokens"] = preflight.training_tokens
        corpus = self._graph.add("mix_bought", way, f"mix the pairs, {owner.label}", settings)
        schedule = {
            "schedule": "linear",
            "warmup": "auto",
            "warmup_from": self._config["training"]["warmup_from"],
            "average": [1],
            **picked(self._options, ("epochs", "lr")),
        }
        start = self.model("start", seed)
        return self._models.trained_further(start, corpus, schedule, seed, owner)
