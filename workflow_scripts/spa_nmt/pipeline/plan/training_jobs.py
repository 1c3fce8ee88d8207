"""Plans the jobs that make each system's model, with one method for each kind of system."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from itertools import cycle, islice, product
from typing import Any, NamedTuple

from spa_nmt.common.artefacts import LAST, MODEL, STATE, averaged
from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import value_hash
from spa_nmt.common.planned import Owner, PlannedModel, Ref
from spa_nmt.models.architecture import Architecture
from spa_nmt.pipeline.config.basics import Config, adapter_of, as_list, picked
from spa_nmt.pipeline.config.inputs import has_references
from spa_nmt.pipeline.config.preflight import Preflight
from spa_nmt.pipeline.config.systems import SCHEDULE_KEYS
from spa_nmt.pipeline.plan.data_jobs import DataJobs
from spa_nmt.pipeline.plan.decoding_jobs import DecodingJobs
from spa_nmt.pipeline.plan.graph import Graph
from spa_nmt.pipeline.plan.model import plugin_hashes, precision_setting

_OPTIMISER_KEYS = (
    "batch_tokens",
    "max_tokens",
    "label_smoothing",
    "weight_decay",
    "clip_norm",
    "precision",
    "fairseq_args",
)
FOREIGN_SHARE = 0.3  # what `foreign: auto` means where the teachers run live


@dataclass(frozen=True)
class Recipe:
    """One seed of one system, still to be planned."""

    name: str
    system: Config
    seed: int
    owner: Owner


class Candidate(NamedTuple):
    """One of the models that are chosen among on validation data."""

    values: Config  # of the settings that are being chosen
    model: PlannedModel


def _in_words(values: Config) -> str:
    return ", ".join(f"{key} {value}" for key, value in values.items())


def _epoch_share_setting(system: Config) -> Config:
    """A setting enters a job's key only when it is in use, so that older folders stay valid."""
    return {"epoch_share": system["epoch_share"]} if system.get("epoch_share", 1) < 1 else {}


def _schedule_of(system: Config) -> Config:
    schedule = picked(system, SCHEDULE_KEYS)
    counts = {min(count, system["epochs"]) for count in as_list(system["average"])}
    schedule["average"] = sorted(counts)
    schedule |= _epoch_share_setting(system)
    if system.get("patience"):
        schedule["patience"] = system["patience"]
    return schedule


def _trials_of(system: Config, tuned_keys: tuple[str, ...]) -> list[Config]:
    """Returns every combination of the values that are listed for these settings."""
    combinations = product(*(as_list(system[key]) for key in tuned_keys))
    return [dict(zip(tuned_keys, values, strict=True)) for values in combinations]


class TrainingJobs:
    def __init__(
        self, graph: Graph, config: Config, data: DataJobs, decoding: DecodingJobs
    ) -> None:
        self._graph = graph
        self._config = config
        self._data = data
        self._decoding = decoding
        self._preflight = Preflight.of(config)
        self._planned: dict[str, PlannedModel] = {}
        self._planner_of_kind: dict[str, Callable[[Recipe], PlannedModel]] = {
            "standard": self._standard,
            "adapted": self._adapted,
            "s2d": self._s2d,
            "dropout": self._dropout,
            "samples": self._samples,
            "ensemble": self._deep_ensemble,
            "snapshots": self._snapshot_ensemble,
            "student": self._student,
            "refit": self._refit,
            "head": self._head,
        }

    def model(self, name: str, seed: int, **changes: Any) -> PlannedModel:
        """Plans one seed of a system. A table that sweeps a setting passes it in `changes`."""
        usual = self._config["systems"][name]
        system = usual | changes
        identity = value_hash([name, system, seed])
        if identity in self._planned:
            return self._planned[identity]
        owner = Owner(f"{name}, seed {seed}", f"systems/{name}/seed{seed}")
        differences = {key: value for key, value in changes.items() if usual[key] != value}
        if differences:
            owner = owner.part(_in_words(differences))
        model = self._planner_of_kind[system["kind"]](Recipe(name, system, seed, owner))
        for single in model.members() or [model]:
            self._graph.link(single.owner.link("checkpoint.pt"), single.checkpoints[0])
        self._planned[identity] = model
        return model

    def trained_further(
        self, start: PlannedModel, corpus: Ref, schedule: Config, seed: int, owner: Owner
    ) -> PlannedModel:
        """Plans more training of a finished model, on another corpus than the experiment's."""
        recipe = Recipe(owner.label, {}, seed, owner)
        origin = {"start": start.checkpoints[0]}
        settings = self._training_settings(recipe, schedule, {"kind": "likelihood"}, origin)
        settings["corpus"] = corpus
        job = self._graph.add("train_further", f"further-seed{seed}", owner.label, settings)
        self._graph.link(owner.link("train"), job)
        checkpoint = self._graph.link(owner.link("checkpoint.pt"), job / LAST)
        return PlannedModel(owner, (checkpoint,), last=checkpoint)

    def _standard(self, recipe: Recipe) -> PlannedModel:
        if "pretrained" not in self._config:
            return self._from_scratch(recipe, {"kind": "likelihood"}, tuned_keys=())
        job = self._graph.link(recipe.owner.link("import"), self._data.import_model(recipe.seed))
        return PlannedModel(recipe.owner, (job / MODEL,), last=job / MODEL)

    def _adapted(self, recipe: Recipe) -> PlannedModel:
        """Trains a new adapter on the pretrained model."""
        origin = {"start": self._data.import_model(recipe.seed) / MODEL}
        objective = {"kind": "likelihood"}
        return self._train("train_standard", "adapted", recipe, objective, origin, tuned_keys=())

    def _s2d(self, recipe: Recipe) -> PlannedModel:
        if "pretrained" in self._config:
            raise SpaError(
                f"{recipe.name} trains from scratch, so it cannot be used with `pretrained`.",
                "Leave it out.",
            )
        objective = {"kind": "s2d", "student": "dirichlet"}
        objective |= picked(recipe.system, ("samples", "noise"))
        return self._from_scratch(recipe, objective, tuned_keys=("mu",))

    def _from_scratch(
        self, recipe: Recipe, objective: Config, tuned_keys: tuple[str, ...]
    ) -> PlannedModel:
        origin = {"architecture": asdict(Architecture.from_config(self._config["model"]))}
        stem = recipe.system["kind"]
        return self._train("train_standard", stem, recipe, objective, origin, tuned_keys)

    def _dropout(self, recipe: Recipe) -> PlannedModel:
        if adapter_of(self._config):
            raise SpaError(
                f"{recipe.name} needs dropout, which a language model or a model with adapters "
                "runs without.",
                "Compare `sampled` in its place.",
            )
        if not self._config["model"]["dropout"] and "pretrained" not in self._config:
            raise SpaError(f"{recipe.name} needs model.dropout above 0.")
        start = self.model(recipe.system["start"], recipe.seed)
        return replace(start, owner=recipe.owner, dropout_samples=recipe.system["samples"])

    def _samples(self, recipe: Recipe) -> PlannedModel:
        start = self.model(recipe.system["start"], recipe.seed)
        sampling = picked(recipe.system, ("samples", "temperature"))
        return replace(start, owner=recipe.owner, sampling=sampling)

    def _members_to_train(self, recipe: Recipe) -> int:
        if self._preflight:
            return min(recipe.system["members"], self._preflight.trained_members)
        return recipe.system["members"]

    def _ensemble_of(self, recipe: Recipe, checkpoints: list[Ref]) -> PlannedModel:
        """A preflight trains fewer members than it needs, so it takes them in turn."""
        return PlannedModel(
            recipe.owner, tuple(islice(cycle(checkpoints), recipe.system["members"]))
        )

    def _deep_ensemble(self, recipe: Recipe) -> PlannedModel:
        """Its members are the first seeds of its start, or with `repeats` the next unused ones."""
        system = recipe.system
        seeds_used = (recipe.seed - 1) * system["members"] if system["repeats"] else 0
        seeds_needed = seeds_used + system["members"]
        pretrained = self._config.get("pretrained")
        is_imported = self._config["systems"][system["start"]]["kind"] == "standard"
        if pretrained and is_imported and seeds_needed > len(pretrained["checkpoints"]):
            raise SpaError(
                f"{recipe.name} needs {seeds_needed} pretrained checkpoints.",
                "Give more, or lower `members`.",
            )
        checkpoints = [
            self.model(system["start"], seeds_used + number).checkpoints[0]
            for number in range(1, self._members_to_train(recipe) + 1)
        ]
        return self._ensemble_of(recipe, checkpoints)

    def _snapshot_ensemble(self, recipe: Recipe) -> PlannedModel:
        """Each cycle is a job that carries on from the last, so ensembles share their cycles."""
        system = recipe.system
        schedule = {
            "schedule": "triangular",
            "warmup_from": system["min_lr"],
            "lr": system["max_lr"],
            "epochs": system["cycle_epochs"],
            "average": [1],
            **_epoch_share_setting(system),
        }
        origin = {"start": self.model(system["start"], recipe.seed).last}
        snapshots = []
        for number in range(1, self._members_to_train(recipe) + 1):
            settings = self._training_settings(recipe, schedule, {"kind": "likelihood"}, origin)
            stem = f"cycle{number}-seed{recipe.seed}"
            label = f"{recipe.owner.label}, cycle {number}"
            job = self._graph.add("train_cycle", stem, label, settings)
            self._graph.link(recipe.owner.link(f"cycle{number}"), job)
            origin = {"start": job / LAST, "continues": job / STATE}
            snapshots.append(job / LAST)
        return self._ensemble_of(recipe, snapshots)

    def _student(self, recipe: Recipe) -> PlannedModel:
        """It starts from its teacher's last snapshot, or else from the member of its own seed."""
        system = recipe.system
        teacher = self.model(system["teacher"], recipe.seed)
        if self._config["systems"][system["teacher"]]["kind"] == "snapshots":
            start = teacher.checkpoints[-1]
        else:
            start = teacher.checkpoints[(recipe.seed - 1) % len(teacher.checkpoints)]
        student = system["student"]
        objective = {"kind": "distil", "student": student, "temperature": system["temperature"]}
        objective |= self._scale_start_setting(system, student)
        objective |= self._tail_setting(system, student)
        has_mu = self._decoding.abilities[student]["has_distribution_loss"]
        tuned_keys = ("lambda", "mu") if has_mu else ("lambda",)
        origin = {"start": start, **self._teaching_settings(recipe, teacher)}
        return self._train("train_student", student, recipe, objective, origin, tuned_keys)

    def _refit(self, recipe: Recipe) -> PlannedModel:
        """Fits a student's scale head again, against the same teacher."""
        parent = self._config["systems"][recipe.system["start"]]
        self._check_has_scale(parent["student"], f"systems.{recipe.name}.start")
        return self._scale_head(recipe, parent["student"], parent["teacher"])

    def _head(self, recipe: Recipe) -> PlannedModel:
        """Adds a scale head to a model that has none."""
        system = recipe.system
        self._check_has_scale(system["student"], f"systems.{recipe.name}.student")
        return self._scale_head(recipe, system["student"], system["teacher"])

    def _check_has_scale(self, student: str, key: str) -> None:
        if not self._decoding.abilities[student]["has_scale"]:
            raise SpaError(f"{key} must declare `has_scale = True`, and {student} does not.")

    def _scale_head(self, recipe: Recipe, student: str, teacher_name: str) -> PlannedModel:
        system = recipe.system
        foreign = system["foreign"]
        if foreign == "auto":
            foreign = FOREIGN_SHARE if system["k"] == "full" else 0.0
        objective = {
            "kind": "refit",
            "student": student,
            "focus": system["focus"],
            "perturb": system["perturb"],
            "foreign": foreign,
            **self._scale_start_setting(system, student),
        }
        start = self.model(system["start"], recipe.seed)
        teacher = self.model(teacher_name, recipe.seed)
        origin = {"start": start.checkpoints[0], **self._teaching_settings(recipe, teacher)}
        return self._train("train_refit", system["kind"], recipe, objective, origin, tuned_keys=())

    def _scale_start_setting(self, system: Config, student: str) -> Config:
        """A job without this setting has the constant start, or no scale head."""
        is_random = system["scale_start"] == "random"
        has_scale = self._decoding.abilities[student]["has_scale"]
        return {"scale_start": "random"} if is_random and has_scale else {}

    def _tail_setting(self, system: Config, student: str) -> Config:
        """A job without this setting has no store, or spreads the store's remaining mass evenly."""
        is_censored = system["tail"] == "censored" and system["k"] != "full"
        can_censor = self._decoding.abilities[student]["can_censor"]
        return {"tail": "censored"} if is_censored and can_censor else {}

    def _teaching_settings(self, recipe: Recipe, teacher: PlannedModel) -> Config:
        """Plans the store of the teacher's predictions. With `k: full` the teacher runs live."""
        k = recipe.system["k"]
        count = 0 if k == "full" else self._config["data"]["store_shards"]
        stores = []
        for number in range(1, count + 1):
            settings = {
                "teachers": teacher.checkpoints,
                "corpus": self._data.corpus_for(recipe.name),
                "k": k,
                "shard": [number - 1, count],
                **precision_setting(self._config),
            }
            label = f"store {number}/{count} of {teacher.owner.label}"
            job = self._graph.add("store", f"k{k}-{number}", label, settings)
            stores.append(self._graph.link(recipe.owner.link(f"store{number}"), job))
        return {"teachers": teacher.checkpoints, "stores": stores}

    def _training_settings(
        self, recipe: Recipe, schedule: Config, objective: Config, origin: Config
    ) -> Config:
        """`origin` says where the weights come from, and who teaches."""
        adapter = adapter_of(self._config)
        return {
            **origin,
            **({"adapter": adapter} if adapter else {}),
            "corpus": self._data.corpus_for(recipe.name),
            "seed": recipe.seed,
            "schedule": schedule,
            "objective": objective,
            "optimiser": picked(self._config["training"], _OPTIMISER_KEYS),
            "plugins": plugin_hashes(self._config, objective.get("student", "")),
        }

    def _train(
        self,
        rule: str,
        stem: str,
        recipe: Recipe,
        objective: Config,
        origin: Config,
        tuned_keys: tuple[str, ...],
    ) -> PlannedModel:
        """Seed 1 tries every listed value of the tuned settings, and later seeds take its choice.

        Each seed chooses for itself how many epochs it averages.
        """
        stem = f"{stem}-seed{recipe.seed}"
        schedule = _schedule_of(recipe.system)
        trials = _trials_of(recipe.system, tuned_keys)
        if len(trials) > 1 and recipe.seed > 1:
            first_seed = self.model(recipe.name, 1, **recipe.system)
            origin = {**origin, "choice": first_seed.checkpoints[0]}
            trials = [{}]

        candidates = []
        for trial in trials:
            owner = recipe.owner.part(_in_words(trial)) if len(trials) > 1 else recipe.owner
            settings = self._training_settings(recipe, schedule, objective | trial, origin)
            job = self._graph.add(rule, stem, owner.label, settings)
            self._graph.link(owner.link("train"), job)
            for count in schedule["average"]:
                model = PlannedModel(
                    owner.part(f"average {count}"),
                    (job / averaged(count),),
                    last=job / LAST,
                    student=objective.get("student", "categorical"),
                    stores=tuple(origin.get("stores", ())),
                )
                candidates.append(Candidate({**trial, "average": count}, model))

        model = replace(candidates[0].model, owner=recipe.owner)
        if len(candidates) == 1:
            return model
        return replace(model, checkpoints=(self._select(stem, recipe, candidates) / MODEL,))

    def _select(self, stem: str, recipe: Recipe, candidates: list[Candidate]) -> Ref:
        data = self._config["data"]
        criterion = recipe.system.get("select_by", "bleu")
        ood_sets = list(data["ood_valid"]) if criterion == "auroc" else []
        if not has_references(data["valid"]):
            raise SpaError(
                f"systems.{recipe.name} has values to choose among.", "Give data.valid a `target`."
            )
        if criterion == "auroc" and not ood_sets:
            raise SpaError(
                f"systems.{recipe.name}.select_by: auroc needs data.ood_valid.", "Add a set there."
            )
        settings = {
            "candidates": [
                {
                    "values": values,
                    "checkpoint": model.checkpoints[0],
                    "valid": self._decoding.records_for_choice(model, "valid"),
                    "ood": [self._decoding.records_for_choice(model, name) for name in ood_sets],
                }
                for values, model in candidates
            ],
            "by": criterion,
            "valid": self._data.sets["valid"],
            "language": self._config["target_lang"],
        }
        job = self._graph.add("select", stem, f"choose {recipe.owner.label}", settings)
        return self._graph.link(recipe.owner.link("select"), job)
