"""What each table, the bundles and the report need."""

from typing import Any

from spa_nmt.artefacts import MANIFEST
from spa_nmt.errors import SpaError
from spa_nmt.experiment.config import Config
from spa_nmt.experiment.data_jobs import DataJobs
from spa_nmt.experiment.graph import Graph, Ref
from spa_nmt.experiment.inputs import has_references
from spa_nmt.experiment.model_jobs import Model, ModelJobs
from spa_nmt.experiment.systems import ENSEMBLES, PAIR_OF


class TableJobs:
    def __init__(self, graph: Graph, config: Config, data: DataJobs, models: ModelJobs) -> None:
        self._graph, self._config, self._data, self._models = graph, config, data, models
        self._systems, self._compare = config["systems"], config["compare"]
        self._tests, self._ood = list(config["data"]["test"]), list(config["data"]["ood"])
        self._scored = [name for name in self._tests if has_references(data.sources[name])]

    def table(self, name: str) -> Ref:
        """Raises SpaError if the experiment lacks what the table needs."""
        settings = {
            "experiment": self._config["name"],
            "language": self._config["target_lang"],
            **getattr(self, f"_{name}")(),
        }
        return self._graph.publish("table", f"tables/{name}.tsv", f"table {name}", settings, table=name)

    def _runs(self, name: str, **changes: Any) -> list[Model]:
        return [self._models.model(name, seed, **changes) for seed in self._models.seeds(name)]

    def _records(self, model: Model, sets: list[str]) -> dict[str, Ref]:
        return {name: self._models.records(model, name) for name in sets}

    def _references(self) -> dict[str, Ref]:
        if not self._scored:
            raise SpaError("No set in data.test has references, so there is no BLEU. Give one a `target`.")
        return {name: self._data.sets[name] for name in self._scored}

    def _evaluation(self, *keys: str) -> Config:
        return {key: self._config["evaluation"][key] for key in keys}

    def _measured(self) -> Config:
        plugins = [plugin["sha256"] for plugin in self._config["plugins"] if plugin["measure"]]
        return {
            "plugins": plugins,
            "corpus": self._data.corpus,
            **self._evaluation("beam_temperature", "bootstrap"),
        }

    def _translations(self, name: str) -> list[Config]:
        return [
            {
                "checkpoints": model.checkpoints,
                "records": self._records(model, self._scored),
                "members": [self._records(one, self._scored) for one in model.members() if len(model.checkpoints) > 1],
            }
            for model in self._runs(name)
        ]

    def _quality(self) -> Config:
        return {
            "references": self._references(),
            "counts": {name: self._data.description(name) for name in self._scored},
            "systems": {name: self._translations(name) for name in self._compare},
            "k": {name: self._systems[name].get("k") for name in self._compare},
            "standard": [
                self._models.model("standard", seed).checkpoints[0] for seed in self._models.seeds("standard")
            ],
            **self._evaluation("bootstrap"),
        }

    def _diversity(self) -> Config:
        students = [name for name in self._compare if self._systems[name].get("student") == "categorical"]
        if not students:
            raise SpaError("`diversity` compares teachers with categorical students. Add one to `compare`.")
        teachers = {name: self._systems[name]["teacher"] for name in students}
        systems = {name: self._translations(name) for name in [*teachers.values(), *students]}
        return {"references": self._references(), "teachers": teachers, "systems": systems}

    def _calibrated(self, sets: dict[str, Ref]) -> Config:
        return {
            name: [
                {
                    "records": {key: self._models.records(model, key, text) for key, text in sets.items()},
                    "calibration": self._models.calibration(model),
                }
                for model in self._runs(name)
            ]
            for name in self._compare
        }

    def _detection(self) -> Config:
        if not self._ood:
            raise SpaError("Detection needs out-of-domain text. Add a set under data.ood.")
        systems = self._calibrated({name: self._data.sets[name] for name in [*self._tests, *self._ood]})
        sets = {"in_domain": self._tests, "ood": self._ood}
        return {**sets, "systems": systems, **self._measured(), **self._evaluation("match_lengths")}

    _overview = _detection

    def _claims(self) -> Config:
        runs = {name: self._runs(name) for name in self._compare}
        teachers = {}
        for name in self._compare:
            system = self._systems[name]
            teacher = (self._systems[system["start"]] if system["kind"] == "refit" else system).get("teacher")
            if teacher:
                teachers[name], runs[teacher] = teacher, self._runs(teacher)
            if name in ("deep_ensemble", "snapshot_ensemble") and system["members"] > 2:
                runs[PAIR_OF.format(name)] = self._runs(name, members=2)
        if len(runs) < 2:
            raise SpaError("`claims` compares systems. Add an ensemble or a student to `compare`.")
        texts = max(self._mixes().values(), key=len, default=[]) if "mc_dropout" in runs else []
        sets = list(dict.fromkeys([*self._scored[:1], self._tests[0], *self._ood]))
        return {
            "references": dict([next(iter(self._references().items()))]),
            "systems": {name: [{"records": self._records(m, sets)} for m in own] for name, own in runs.items()},
            "teachers": teachers,
            "mix": [{"text": t, "records": self._models.records(runs["mc_dropout"][0], "a mix", t)} for t in texts],
            "in_domain": self._tests[0],
            "ood": self._ood,
            "corpus": self._data.corpus,
            **self._evaluation("beam_temperature", "bootstrap"),
        }

    def _datasets(self) -> Config:
        return {
            "corpus": self._data.corpus,
            "sets": {name: self._data.description(name) for name in self._data.sets},
        }

    def _sweep(self, points: dict[str, dict[Any, list[Model]]]) -> Config:
        """BLEU on each test set, and AUROC against the first, at each value of one setting."""
        sets = list(dict.fromkeys([*self._scored, self._tests[0], *self._ood]))
        systems = {
            name: [
                {
                    "value": value,
                    "runs": [{"records": self._records(m, sets), "stores": m.stores} for m in models],
                }
                for value, models in values.items()
            ]
            for name, values in points.items()
        }
        detection = {"in_domain": self._tests[0], "ood": self._ood, **self._evaluation("beam_temperature")}
        return {"references": self._references(), "systems": systems, **detection}

    def _swept(self, table: str, kinds: tuple[str, ...], fallback: str) -> list[str]:
        usual = [name for name in self._compare if self._systems[name]["kind"] in kinds]
        usual = [
            name for name in usual if self._systems[name].get("teacher", "snapshot_ensemble") == "snapshot_ensemble"
        ]
        names = self._config[table].get("systems") or usual or [fallback]
        for name in names:
            if self._systems[name]["kind"] not in kinds:
                raise SpaError(f"{table}.systems: {name} is not a system like {fallback}. Remove it.")
        return names

    def _topk(self) -> Config:
        names = self._swept("topk", ("student",), "spa_laplace")
        return self._sweep({name: {k: self._runs(name, k=k) for k in self._config["topk"]["k"]} for name in names})

    def _ensemble_size(self) -> Config:
        points = {}
        for name in self._swept("ensemble_size", ENSEMBLES, "snapshot_ensemble"):
            most = self._config["ensemble_size"]["members"]
            if "pretrained" in self._config and self._systems[name]["kind"] == "ensemble":
                most = min(most, len(self._config["pretrained"]["checkpoints"]))
            points[name] = {count: [self._models.model(name, 1, members=count)] for count in range(1, most + 1)}
        return self._sweep(points)

    def _mixes(self) -> dict[str, list[Ref]]:
        return {
            name: [self._data.read_set(name, part) for part in source["mix"]]
            for name, source in self._config["data"]["retention"].items()
        }

    def _retention(self) -> Config:
        if not (mixes := self._mixes()):
            raise SpaError("`retention` needs a set with references. Add one under data.retention.")
        parts = {f"{name}, part {n}": text for name, texts in mixes.items() for n, text in enumerate(texts, 1)}
        names = {text: name for name, text in self._data.sets.items()}
        sets = {names.get(text, name): text for name, text in parts.items()}
        keys = {text: name for name, text in sets.items()}
        mixed = {name: [keys[text] for text in texts] for name, texts in mixes.items()}
        return {"references": sets, "mixes": mixed, "systems": self._calibrated(sets), **self._measured()}

    def bundles(self, name: str) -> list[Ref]:
        bundles = []
        for seed in self._models.seeds(name):
            model = self._models.model(name, seed)
            settings = {**self._models.assembly(model), "calibration": self._models.calibration(model)}
            settings["about"] = {"experiment": self._config["name"], "system": name, "seed": seed}
            path = f"bundles/{name}/seed{seed}/{MANIFEST}"
            bundles.append(self._graph.publish("bundle", path, f"bundle {name}, seed {seed}", settings))
        return bundles

    def report(self, tables: dict[str, Ref]) -> Ref:
        shown = next(
            (name for name in ("spa_laplace_refit", "spa_laplace") if name in self._compare),
            self._compare[-1],
        )
        example = self._models.model(shown, 1)
        settings = {
            "tables": tables,
            "config": {key: value for key, value in self._config.items() if key not in ("engine", "downloads")},
            "corpus": self._data.corpus,
            "sets": self._data.sets,
            "checkpoints": {name: self._models.model(name, 1).checkpoints for name in self._compare},
            "examples": {
                "system": shown,
                "vocabulary": self._data.vocabulary,
                "calibration": self._models.calibration(example),
                "records": self._records(example, [self._tests[0], *self._ood]),
            },
        }
        return self._graph.publish("report", "report.html", "report", settings)
