"""The jobs that make each system of the table, decode with it and calibrate it."""

from dataclasses import asdict, dataclass, replace
from itertools import product
from typing import Any

from spa_nmt.architecture import Architecture
from spa_nmt.artefacts import LAST, MODEL, STATE, averaged
from spa_nmt.errors import SpaError
from spa_nmt.experiment.config import Config, as_list
from spa_nmt.experiment.data_jobs import DataJobs
from spa_nmt.experiment.graph import Graph, Ref, folder_of
from spa_nmt.experiment.systems import SCHEDULE_KEYS
from spa_nmt.files import value_hash

_OPTIMISER_KEYS = (
    "batch_tokens",
    "max_tokens",
    "label_smoothing",
    "weight_decay",
    "clip_norm",
    "precision",
    "fairseq_args",
)
_SAMPLED_KEYS = ("logit_samples", "noise_seed")
FOREIGN_SHARE = 0.3


@dataclass(frozen=True)
class Model:
    """One seed of one system."""

    label: str
    checkpoints: tuple[Ref, ...]
    last: Ref | None = None  # where cycling starts
    student: str = "categorical"
    dropout_samples: int = 0
    stores: tuple[Ref, ...] = ()

    def members(self) -> list["Model"]:
        return [Model(f"{self.label}, member {n}", (ref,)) for n, ref in enumerate(self.checkpoints, 1)]


class ModelJobs:
    def __init__(self, graph: Graph, config: Config, data: DataJobs) -> None:
        self._graph, self._config, self._data = graph, config, data
        self._made: dict[str, Model] = {}

    def seeds(self, name: str) -> range:
        """As in the paper there is one deep ensemble, unless it `repeats`; a given checkpoint is one standard run."""
        system, seeds = self._config["systems"][name], self._config["seeds"]
        if system["kind"] == "dropout":
            return self.seeds(system["start"])
        if system["kind"] == "standard" and "pretrained" in self._config:
            seeds = min(seeds, len(self._config["pretrained"]["checkpoints"]))
        return range(1, (seeds if system.get("repeats", True) else 1) + 1)

    def model(self, name: str, seed: int, **changes: Any) -> Model:
        system = self._config["systems"][name] | changes
        key = value_hash([name, system, seed])
        if key not in self._made:
            self._made[key] = getattr(self, f"_{system['kind']}")(name, system, seed)
        return self._made[key]

    def _standard(self, name: str, system: Config, seed: int) -> Model:
        if "pretrained" not in self._config:
            return self._from_scratch(name, system, seed, {"kind": "likelihood"})
        given = self._config["pretrained"]["checkpoints"]
        file = given[(seed - 1) % len(given)]
        settings = {"sha256": file["sha256"], "vocabulary": self._data.vocabulary}
        adopted = self._graph.add("adopt", "", f"read {file['path']}", settings, file=file) / MODEL
        return Model(f"{name}, seed {seed}", (adopted,), adopted)

    def _s2d(self, name: str, system: Config, seed: int) -> Model:
        if "pretrained" in self._config:
            raise SpaError(f"{name} trains from scratch, so it cannot be used with `pretrained`. Leave it out.")
        objective = {
            "kind": "s2d",
            "student": "dirichlet",
            "samples": system["samples"],
            "noise": system["noise"],
        }
        return self._from_scratch(name, system, seed, objective, ("mu",))

    def _from_scratch(
        self, name: str, system: Config, seed: int, objective: Config, tuned: tuple[str, ...] = ()
    ) -> Model:
        origin = {"architecture": asdict(Architecture.from_config(self._config["model"]))}
        return self._trained(system["kind"], name, system, seed, objective, origin, tuned)

    def _dropout(self, name: str, system: Config, seed: int) -> Model:
        if not self._config["model"]["dropout"] and "pretrained" not in self._config:
            raise SpaError(f"{name} needs model.dropout above 0.")
        return replace(
            self.model(system["start"], seed), label=f"{name}, seed {seed}", dropout_samples=system["samples"]
        )

    def _ensemble(self, name: str, system: Config, seed: int) -> Model:
        first = (seed - 1) * system["members"] if system["repeats"] else 0
        members = tuple(self.model(system["start"], first + n + 1).checkpoints[0] for n in range(system["members"]))
        if "pretrained" in self._config and first + len(members) > len(self._config["pretrained"]["checkpoints"]):
            raise SpaError(
                f"{name} needs {first + len(members)} pretrained checkpoints. Give more, or lower `members`."
            )
        return Model(f"{name}, seed {seed}", members)

    def _snapshots(self, name: str, system: Config, seed: int) -> Model:
        """One job a cycle, each carrying on the optimiser of the one before, so a longer run shares a shorter."""
        schedule = {"schedule": "triangular", "warmup_from": system["min_lr"], "lr": system["max_lr"]}
        schedule |= {"epochs": system["cycle_epochs"], "average": [1]}
        origin, snapshots = {"start": self.model(system["start"], seed).last}, []
        for cycle in range(1, system["members"] + 1):
            label = f"{name}, seed {seed}, cycle {cycle}"
            job = self._train(f"cycle{cycle}", label, seed, schedule, {"kind": "likelihood"}, origin)
            origin = {"start": job / LAST, "continues": job / STATE}
            snapshots.append(job / LAST)
        return Model(f"{name}, seed {seed}", tuple(snapshots))

    def _teaching(self, teacher: Model, k: int | str) -> dict[str, Any]:
        count = self._config["data"]["store_shards"]
        settings = {"teachers": teacher.checkpoints, "corpus": self._data.corpus, "k": k}
        stores = [
            self._graph.add(
                "store",
                f"k{k}-{n + 1}",
                f"store {n + 1}/{count} of {teacher.label}",
                {**settings, "shard": [n, count]},
            )
            for n in range(count * (k != "full"))
        ]
        return {"teachers": teacher.checkpoints, "stores": stores}

    def _student(self, name: str, system: Config, seed: int) -> Model:
        teacher = self.model(system["teacher"], seed)
        cycled = self._config["systems"][system["teacher"]]["kind"] == "snapshots"
        start = teacher.checkpoints[-1 if cycled else (seed - 1) % len(teacher.checkpoints)]
        objective = {"kind": "distil", "student": system["student"], "temperature": system["temperature"]}
        tuned = ("lambda",) if system["student"] == "categorical" else ("lambda", "mu")
        origin = {"start": start, **self._teaching(teacher, system["k"])}
        return self._trained(system["student"], name, system, seed, objective, origin, tuned)

    def _refit(self, name: str, system: Config, seed: int) -> Model:
        parent = self._config["systems"][system["start"]]
        if parent["student"] not in ("gaussian", "laplace"):
            raise SpaError(f"systems.{name}.start must be a Gaussian or Laplace student, not {parent['student']}.")
        usual = FOREIGN_SHARE if system["k"] == "full" else 0.0
        objective = {
            "kind": "refit",
            "student": parent["student"],
            "focus": system["focus"],
            "perturb": system["perturb"],
            "foreign": usual if system["foreign"] == "auto" else system["foreign"],
        }
        origin = self._teaching(self.model(parent["teacher"], seed), system["k"])
        origin["start"] = self.model(system["start"], seed).checkpoints[0]
        return self._trained("refit", name, system, seed, objective, origin, ())

    def plugins(self, student: str) -> list[str]:
        return [plugin["sha256"] for plugin in self._config["plugins"] if student in plugin["student"]]

    def _train(self, stem: str, label: str, seed: int, schedule: Config, objective: Config, origin: Config) -> Ref:
        settings = {
            **origin,
            "corpus": self._data.corpus,
            "seed": seed,
            "schedule": schedule,
            "objective": objective,
            "optimiser": {key: self._config["training"][key] for key in _OPTIMISER_KEYS},
            "plugins": self.plugins(objective.get("student", "")),
        }
        return self._graph.add("train", f"{stem}-seed{seed}", label, settings)

    def _trained(
        self,
        stem: str,
        name: str,
        system: Config,
        seed: int,
        objective: Config,
        origin: Config,
        tuned: tuple[str, ...],
    ) -> Model:
        """Seed 1 tries every value of the `tuned` settings, and later seeds take its choice. Each picks its average."""
        label = f"{name}, seed {seed}"
        counts = sorted({min(count, system["epochs"]) for count in as_list(system["average"])})
        schedule = {key: system[key] for key in SCHEDULE_KEYS} | {"average": counts}
        trials = [dict(zip(tuned, values, strict=True)) for values in product(*(as_list(system[key]) for key in tuned))]
        if len(trials) > 1 and seed > 1:
            trials, origin = [{}], {**origin, "choice": self.model(name, 1, **system).checkpoints[0]}
        candidates = []
        for trial in trials:
            shown = "".join(f", {key} {value}" for key, value in trial.items() if len(trials) > 1)
            job = self._train(stem, label + shown, seed, schedule, objective | trial, origin)
            student, stores = objective.get("student", "categorical"), tuple(origin.get("stores", ()))
            for count in counts:
                model = Model(label, (job / averaged(count),), job / LAST, student, 0, stores)
                candidates.append(({**trial, "average": count}, model))
        if len(candidates) == 1:
            return candidates[0][1]
        chosen = self._select(f"{stem}-seed{seed}", name, system.get("select_by", "bleu"), candidates)
        return replace(candidates[0][1], checkpoints=(chosen / MODEL,))

    def _select(self, stem: str, name: str, criterion: str, candidates: list[tuple[Config, Model]]) -> Ref:
        shifted = list(self._config["data"]["ood_valid"]) if criterion == "auroc" else []
        if criterion == "auroc" and not shifted:
            raise SpaError(f"systems.{name}.select_by: auroc needs data.ood_valid. Add a set there.")
        described = [
            {
                "values": values,
                "checkpoint": model.checkpoints[0],
                "valid": self.records(model, "valid"),
                "ood": [self.records(model, other) for other in shifted],
            }
            for values, model in candidates
        ]
        settings = {"candidates": described, "by": criterion, "valid": self._data.sets["valid"]}
        settings["language"] = self._config["target_lang"]
        return self._graph.add("select", stem, f"choose {candidates[0][1].label}", settings)

    def assembly(self, model: Model) -> Config:
        """What a job needs to put the model together."""
        sampled = model.student not in ("categorical", "dirichlet")
        decoding = {
            key: value for key, value in self._config["decoding"].items() if sampled or key not in _SAMPLED_KEYS
        }
        return {
            "checkpoints": model.checkpoints,
            "vocabulary": self._data.vocabulary,
            "decoding": {**decoding, "dropout_samples": model.dropout_samples},
            "plugins": self.plugins(model.student),
        }

    def _stem(self, model: Model) -> str:
        last = folder_of(model.checkpoints[-1]).split("/")[1][:-13] or "pretrained"
        return f"{last}-x{len(model.checkpoints)}" if len(model.checkpoints) > 1 else last

    def records(self, model: Model, name: str, text: Ref | None = None) -> Ref:
        settings = {**self.assembly(model), "set": text or self._data.sets[name]}
        return self._graph.add("decode", self._stem(model), f"decode {name} with {model.label}", settings)

    def calibration(self, model: Model) -> Ref:
        settings = {
            **self.assembly(model),
            "corpus": self._data.corpus,
            "valid": self.records(model, "valid"),
        }
        settings["false_alarm_rate"] = self._config["evaluation"]["false_alarm_rate"]
        return self._graph.add("calibrate", self._stem(model), f"calibrate {model.label}", settings)
