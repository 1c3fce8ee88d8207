"""Plans all of a model's jobs, from its training to its bundle."""

from dataclasses import replace
from typing import Any

from spa_nmt.common.artefacts import MANIFEST
from spa_nmt.common.planned import PlannedModel, Ref
from spa_nmt.pipeline.config.basics import Config
from spa_nmt.pipeline.config.inputs import has_references
from spa_nmt.pipeline.config.systems import most_seeds, teacher_of
from spa_nmt.pipeline.plan.data_jobs import DataJobs
from spa_nmt.pipeline.plan.decoding_jobs import DecodingJobs
from spa_nmt.pipeline.plan.graph import Graph
from spa_nmt.pipeline.plan.training_jobs import TrainingJobs


class ModelJobs(DecodingJobs):
    """Adds to the jobs that use a model those that make it and publish it."""

    def __init__(self, graph: Graph, config: Config, data: DataJobs) -> None:
        super().__init__(graph, config, data)
        self._training = TrainingJobs(graph, config, data, self)
        self.trained_further = self._training.trained_further

    def teacher_of(self, name: str) -> str | None:
        return teacher_of(self._config["systems"], name)

    def seeds(self, name: str) -> range:
        """Returns the seeds of a system.

        As in the paper there is only one deep ensemble, unless it `repeats`. The standard system
        has no more seeds than there are pretrained checkpoints.
        """
        system = self._config["systems"][name]
        count = most_seeds(self._config, name) if system.get("repeats", True) else 1
        if system["kind"] in ("dropout", "samples"):
            return self.seeds(system["start"])[:count]
        if system["kind"] == "standard" and "pretrained" in self._config:
            count = min(count, len(self._config["pretrained"]["checkpoints"]))
        return range(1, count + 1)

    def model(self, name: str, seed: int, **changes: Any) -> PlannedModel:
        """Returns a finished model, with its estimator and its seed's own table of noise.

        Choices on validation data keep to sampling with the first seed's table, since later
        trainings are named after them.
        """
        model = self._training.model(name, seed, **changes)
        is_second_order = self._is_second_order(name, model.student)
        return replace(model, noise_offset=seed - 1, is_second_order=is_second_order)

    def _is_refitted(self, name: str) -> bool:
        return self._config["systems"][name]["kind"] in ("refit", "head")

    def _is_second_order(self, name: str, student: str) -> bool:
        """A refit fits only the likely classes' scales, and samples depend on all of them."""
        if not self.abilities[student]["has_second_order"]:
            return False
        estimator = self._config["decoding"]["estimator"]
        return estimator == "second_order" or (estimator == "auto" and self._is_refitted(name))

    def against_start(self, name: str, seed: int) -> Config:
        """Plans the check that a pretrained model's student translates no worse than that model.

        Returns a `validation` setting with both models' records, or none for any other system.
        """
        is_distilled = self._config["systems"][name]["kind"] in ("student", "refit")
        has_bleu = has_references(self._config["data"]["valid"])
        if not (is_distilled and has_bleu and "pretrained" in self._config):
            return {}
        validation = {
            "set": self._data.sets["valid"],
            "start": self.records(self.model("standard", seed), "valid"),
            "own": self.records(self.model(name, seed), "valid"),
        }
        return {"validation": validation}

    def student_check(self, name: str, seed: int) -> Ref | None:
        """Plans a student's check against its teacher. A categorical one has nothing to check."""
        teacher = self.teacher_of(name)
        model = self.model(name, seed)
        if teacher is None or model.student == "categorical":
            return None
        return self._check_against(model, self.model(teacher, seed), self._is_refitted(name))

    def bundle(self, name: str, seed: int) -> Ref:
        model = self.model(name, seed)
        settings = {
            **self.assembly(model),
            "calibration": self.calibration(model),
            "about": {"experiment": self._config["name"], "system": name, "seed": seed},
            **self.against_start(name, seed),
        }
        if check := self.student_check(name, seed):
            settings["check"] = check
        manifest = f"bundles/{name}/seed{seed}/{MANIFEST}"
        job = self._graph.publish("bundle", manifest, f"bundle {model.owner.label}", settings)
        return self._graph.link(model.owner.link("bundle"), job)
