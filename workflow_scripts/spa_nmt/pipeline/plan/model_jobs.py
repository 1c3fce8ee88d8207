"""The jobs that make each system of the table, decode with it and calibrate it."""

from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from spa_nmt.common.artefacts import LAST, MANIFEST, MODEL, STATE, averaged
from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import value_hash
from spa_nmt.common.plugins import student_abilities
from spa_nmt.models.architecture import Architecture
from spa_nmt.pipeline.config.inputs import has_references
from spa_nmt.pipeline.config.loading import Config, as_list
from spa_nmt.pipeline.config.systems import SCHEDULE_KEYS
from spa_nmt.pipeline.plan.data_jobs import DataJobs
from spa_nmt.pipeline.plan.graph import Graph, Ref, job_of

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
class Place:
    """Whose a job is: in words, and as a folder of links."""

    label: str
    folder: str

    def within(self, part: str) -> "Place":
        return Place(
            f"{self.label}, {part}", f"{self.folder}/{part.replace(', ', '-').replace(' ', '')}"
        )


@dataclass(frozen=True)
class Model:
    """One seed of one system."""

    place: Place
    checkpoints: tuple[Ref, ...]
    last: Ref | None = None  # where cycling starts
    student: str = "categorical"
    dropout_samples: int = 0
    stores: tuple[Ref, ...] = ()

    def members(self) -> list["Model"]:
        """Of an ensemble."""
        own = self.checkpoints if len(self.checkpoints) > 1 else ()
        return [Model(self.place.within(f"member {n}"), (ref,)) for n, ref in enumerate(own, 1)]


@dataclass(frozen=True)
class Recipe:
    name: str
    system: Config
    seed: int
    place: Place


def _epoch_share(system: Config) -> Config:
    return {"epoch_share": system["epoch_share"]} if system.get("epoch_share", 1) < 1 else {}


class ModelJobs:
    def __init__(self, graph: Graph, config: Config, data: DataJobs) -> None:
        self._graph, self._config, self._data = graph, config, data
        self._made: dict[str, Model] = {}
        self.abilities = student_abilities([Path(plugin["path"]) for plugin in config["plugins"]])

    def seeds(self, name: str) -> range:
        """As in the paper there is one deep ensemble, unless it `repeats`; a given checkpoint is one standard run."""
        system, seeds = self._config["systems"][name], self._config["seeds"]
        if system["kind"] == "dropout":
            return self.seeds(system["start"])
        if system["kind"] == "standard" and "pretrained" in self._config:
            seeds = min(seeds, len(self._config["pretrained"]["checkpoints"]))
        return range(1, (seeds if system.get("repeats", True) else 1) + 1)

    def model(self, name: str, seed: int, **changes: Any) -> Model:
        usual = self._config["systems"][name]
        key = value_hash([name, usual | changes, seed])
        if key not in self._made:
            place = Place(f"{name}, seed {seed}", f"systems/{name}/seed{seed}")
            if differing := ", ".join(
                f"{key} {value}" for key, value in changes.items() if usual[key] != value
            ):
                place = place.within(differing)
            model = self._made[key] = getattr(self, f"_{usual['kind']}")(
                Recipe(name, usual | changes, seed, place)
            )
            for one in model.members() or [model]:
                self._graph.link(f"{one.place.folder}/checkpoint.pt", one.checkpoints[0])
        return self._made[key]

    def _add(
        self,
        place: Place,
        link: str,
        rule: str,
        stem: str,
        label: str,
        settings: Config,
        **context: Any,
    ) -> Ref:
        return self._graph.link(
            f"{place.folder}/{link}", self._graph.add(rule, stem, label, settings, **context)
        )

    def _standard(self, recipe: Recipe) -> Model:
        if "pretrained" not in self._config:
            return self._from_scratch(recipe, {"kind": "likelihood"})
        imported = self._graph.link(
            f"{recipe.place.folder}/import", self._data.imported_model(recipe.seed)
        )
        return Model(recipe.place, (imported / MODEL,), imported / MODEL)

    def _s2d(self, recipe: Recipe) -> Model:
        if "pretrained" in self._config:
            raise SpaError(
                f"{recipe.name} trains from scratch, so it cannot be used with `pretrained`. Leave it out."
            )
        objective = {"kind": "s2d", "student": "dirichlet"} | {
            key: recipe.system[key] for key in ("samples", "noise")
        }
        return self._from_scratch(recipe, objective, ("mu",))

    def _from_scratch(
        self, recipe: Recipe, objective: Config, tuned: tuple[str, ...] = ()
    ) -> Model:
        origin = {"architecture": asdict(Architecture.from_config(self._config["model"]))}
        return self._trained(
            "train_standard", recipe.system["kind"], recipe, objective, origin, tuned
        )

    def _dropout(self, recipe: Recipe) -> Model:
        if not self._config["model"]["dropout"] and "pretrained" not in self._config:
            raise SpaError(f"{recipe.name} needs model.dropout above 0.")
        start = self.model(recipe.system["start"], recipe.seed)
        return replace(start, place=recipe.place, dropout_samples=recipe.system["samples"])

    def _ensemble(self, recipe: Recipe) -> Model:
        count = recipe.system["members"]
        last = recipe.seed * count if recipe.system["repeats"] else count
        if "pretrained" in self._config and last > len(self._config["pretrained"]["checkpoints"]):
            raise SpaError(
                f"{recipe.name} needs {last} pretrained checkpoints. Give more, or lower `members`."
            )
        members = (
            self.model(recipe.system["start"], seed) for seed in range(last - count + 1, last + 1)
        )
        return Model(recipe.place, tuple(member.checkpoints[0] for member in members))

    def _snapshots(self, recipe: Recipe) -> Model:
        """One job a cycle, each carrying on the optimiser of the one before, so a longer run shares a shorter."""
        system, place = recipe.system, recipe.place
        schedule = {
            "schedule": "triangular",
            "warmup_from": system["min_lr"],
            "lr": system["max_lr"],
        }
        schedule |= {"epochs": system["cycle_epochs"], "average": [1]} | _epoch_share(system)
        origin, snapshots = {"start": self.model(system["start"], recipe.seed).last}, []
        for n in range(1, system["members"] + 1):
            settings = self._training(recipe.seed, schedule, {"kind": "likelihood"}, origin)
            stem, label = f"cycle{n}-seed{recipe.seed}", f"{place.label}, cycle {n}"
            job = self._add(place, f"cycle{n}", "train_cycle", stem, label, settings)
            origin = {"start": job / LAST, "continues": job / STATE}
            snapshots.append(job / LAST)
        return Model(place, tuple(snapshots))

    def _teaching(self, recipe: Recipe, teacher: Model) -> Config:
        count, k, stores = self._config["data"]["store_shards"], recipe.system["k"], []
        for n in range(1, 1 + count * (k != "full")):
            settings = {
                "teachers": teacher.checkpoints,
                "corpus": self._data.corpus,
                "k": k,
                "shard": [n - 1, count],
            }
            label = f"store {n}/{count} of {teacher.place.label}"
            stores.append(
                self._add(recipe.place, f"store{n}", "store", f"k{k}-{n}", label, settings)
            )
        return {"teachers": teacher.checkpoints, "stores": stores}

    def _student(self, recipe: Recipe) -> Model:
        system = recipe.system
        teacher = self.model(system["teacher"], recipe.seed)
        cycled = self._config["systems"][system["teacher"]]["kind"] == "snapshots"
        start = teacher.checkpoints[-1 if cycled else (recipe.seed - 1) % len(teacher.checkpoints)]
        objective = {
            "kind": "distil",
            "student": system["student"],
            "temperature": system["temperature"],
        }
        tuned = (
            ("lambda", "mu")
            if self.abilities[system["student"]]["has_distribution_loss"]
            else ("lambda",)
        )
        origin = {"start": start, **self._teaching(recipe, teacher)}
        return self._trained("train_student", system["student"], recipe, objective, origin, tuned)

    def _refit(self, recipe: Recipe) -> Model:
        parent = self._config["systems"][recipe.system["start"]]
        return self._scale_head(recipe, "start", parent["student"], parent["teacher"])

    def _head(self, recipe: Recipe) -> Model:
        return self._scale_head(
            recipe, "student", recipe.system["student"], recipe.system["teacher"]
        )

    def _scale_head(self, recipe: Recipe, key: str, student: str, teacher: str) -> Model:
        """`key` is the setting that chose the student."""
        system = recipe.system
        if not self.abilities[student]["has_scale"]:
            raise SpaError(
                f"systems.{recipe.name}.{key} must declare `has_scale = True`, and {student} does not."
            )
        usual = FOREIGN_SHARE if system["k"] == "full" else 0.0
        objective = {
            "kind": "refit",
            "student": student,
            "focus": system["focus"],
            "perturb": system["perturb"],
        }
        objective["foreign"] = usual if system["foreign"] == "auto" else system["foreign"]
        start, teachers = (self.model(name, recipe.seed) for name in (system["start"], teacher))
        origin = {"start": start.checkpoints[0], **self._teaching(recipe, teachers)}
        return self._trained("train_refit", system["kind"], recipe, objective, origin, ())

    def _plugins(self, student: str) -> list[str]:
        return [
            plugin["sha256"] for plugin in self._config["plugins"] if student in plugin["student"]
        ]

    def _training(self, seed: int, schedule: Config, objective: Config, origin: Config) -> Config:
        optimiser = {key: self._config["training"][key] for key in _OPTIMISER_KEYS}
        own = {
            "corpus": self._data.corpus,
            "seed": seed,
            "schedule": schedule,
            "objective": objective,
        }
        return (
            origin
            | own
            | {"optimiser": optimiser, "plugins": self._plugins(objective.get("student", ""))}
        )

    def _trained(
        self,
        rule: str,
        stem: str,
        recipe: Recipe,
        objective: Config,
        origin: Config,
        tuned: tuple[str, ...],
    ) -> Model:
        """Seed 1 tries every value of the `tuned` settings, and later seeds take its choice. Each picks its average."""
        system, stem = recipe.system, f"{stem}-seed{recipe.seed}"
        counts = sorted({min(count, system["epochs"]) for count in as_list(system["average"])})
        schedule = (
            {key: system[key] for key in SCHEDULE_KEYS} | {"average": counts} | _epoch_share(system)
        )
        schedule |= {"patience": system["patience"]} if system.get("patience") else {}
        trials = [
            dict(zip(tuned, values, strict=True))
            for values in product(*(as_list(system[key]) for key in tuned))
        ]
        if len(trials) > 1 and recipe.seed > 1:
            trials, origin = (
                [{}],
                {**origin, "choice": self.model(recipe.name, 1, **system).checkpoints[0]},
            )
        student, stores, candidates = (
            objective.get("student", "categorical"),
            tuple(origin.get("stores", ())),
            [],
        )
        for trial in trials:
            shown = ", ".join(f"{key} {value}" for key, value in trial.items())
            place = recipe.place.within(shown) if len(trials) > 1 else recipe.place
            settings = self._training(recipe.seed, schedule, objective | trial, origin)
            job = self._add(place, "train", rule, stem, place.label, settings)
            for count in counts:
                model = Model(
                    place.within(f"average {count}"),
                    (job / averaged(count),),
                    job / LAST,
                    student,
                    0,
                    stores,
                )
                candidates.append(({**trial, "average": count}, model))
        chosen = (
            (self._select(stem, recipe, candidates) / MODEL,)
            if candidates[1:]
            else candidates[0][1].checkpoints
        )
        return replace(candidates[0][1], place=recipe.place, checkpoints=chosen)

    def _select(self, stem: str, recipe: Recipe, candidates: list[tuple[Config, Model]]) -> Ref:
        criterion = recipe.system.get("select_by", "bleu")
        shifted = list(self._config["data"]["ood_valid"]) if criterion == "auroc" else []
        if not has_references(self._config["data"]["valid"]):
            raise SpaError(
                f"systems.{recipe.name} has values to choose among. Give data.valid a `target`."
            )
        if criterion == "auroc" and not shifted:
            raise SpaError(
                f"systems.{recipe.name}.select_by: auroc needs data.ood_valid. Add a set there."
            )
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
        return self._add(
            recipe.place, "select", "select", stem, f"choose {recipe.place.label}", settings
        )

    def assembly(self, model: Model) -> Config:
        """What a job needs to put the model together."""
        sampled = self.abilities[model.student]["is_sampled"]
        decoding = {
            key: value
            for key, value in self._config["decoding"].items()
            if sampled or key not in _SAMPLED_KEYS
        }
        return {
            "checkpoints": model.checkpoints,
            "vocabulary": self._data.vocabulary,
            "decoding": {**decoding, "dropout_samples": model.dropout_samples},
            "plugins": self._plugins(model.student),
        }

    def _stem(self, model: Model) -> str:
        last = job_of(model.checkpoints[-1]).split("/")[1][:-13] or "pretrained"
        return f"{last}-x{len(model.checkpoints)}" if len(model.checkpoints) > 1 else last

    def _encoder(self, model: Model) -> Config:
        """With the `encoder` recipe of ood_score, the Gaussians that decoding measures tokens against."""
        usual = "encoder" if "huggingface" in self._config.get("pretrained", {}) else "combined"
        if self._config["evaluation"].get("ood_recipe", usual) == "combined":
            return {}
        first = replace(model, checkpoints=model.checkpoints[:1], dropout_samples=0)
        settings = {**self.assembly(first), "decoding": {}, "valid": self._data.sets["valid"]}
        label = f"fit the encoder of {model.place.label}"
        return {
            "encoder": self._add(
                model.place, "encoder", "fit_encoder", self._stem(first), label, settings
            )
        }

    def records(self, model: Model, name: str, text: Ref | None = None) -> Ref:
        settings = {
            **self.assembly(model),
            **self._encoder(model),
            "set": text or self._data.sets[name],
        }
        link, label = (
            f"decode-{name.replace(', part ', '-part')}",
            f"decode {name} with {model.place.label}",
        )
        return self._add(model.place, link, "decode", self._stem(model), label, settings)

    def scores(self, model: Model, name: str, labels: Ref) -> Ref:
        settings = {**self.assembly(model), **self._encoder(model), "labels": labels}
        label = f"score {name} with {model.place.label}"
        return self._add(model.place, f"score-{name}", "score", self._stem(model), label, settings)

    def calibration(self, model: Model) -> Ref:
        settings = {**self.assembly(model), "corpus": self._data.corpus}
        settings |= self._encoder(model) or {"valid": self.records(model, "valid")}
        settings["false_alarm_rate"] = self._config["evaluation"]["false_alarm_rate"]
        return self._add(
            model.place,
            "calibrate",
            "calibrate",
            self._stem(model),
            f"calibrate {model.place.label}",
            settings,
        )

    def against_start(self, name: str, seed: int) -> Config:
        """For a student of a pretrained model: both models' records of the validation set."""
        distilled = self._config["systems"][name]["kind"] in ("student", "refit")
        if not (
            distilled
            and "pretrained" in self._config
            and has_references(self._config["data"]["valid"])
        ):
            return {}
        start, own = (
            self.records(self.model(system, seed), "valid") for system in ("standard", name)
        )
        return {"validation": {"set": self._data.sets["valid"], "start": start, "own": own}}

    def bundle(self, name: str, seed: int) -> Ref:
        model = self.model(name, seed)
        settings = {**self.assembly(model), "calibration": self.calibration(model)}
        settings["about"] = {"experiment": self._config["name"], "system": name, "seed": seed}
        settings |= self.against_start(name, seed)
        job = self._graph.publish(
            "bundle",
            f"bundles/{name}/seed{seed}/{MANIFEST}",
            f"bundle {model.place.label}",
            settings,
        )
        return self._graph.link(f"{model.place.folder}/bundle", job)
