"""Plans the jobs that use a finished model: decoding, scoring, calibration and checking."""

from dataclasses import replace

from spa_nmt.common.planned import PlannedModel, Ref
from spa_nmt.pipeline.config.basics import Config, hub_model_of, without
from spa_nmt.pipeline.config.loading import abilities_of_students
from spa_nmt.pipeline.plan.data_jobs import DataJobs
from spa_nmt.pipeline.plan.graph import Graph, job_name_of
from spa_nmt.pipeline.plan.model import plugin_hashes, precision_setting

_SAMPLING_KEYS = ("logit_samples", "noise_seed")


def _folder_stem(model: PlannedModel) -> str:
    """Names a job after the folder of the model's last checkpoint, as in `cycle5-seed1-x5`."""
    folder = job_name_of(model.checkpoints[-1]).split("/")[1]
    stem = folder.rpartition("-")[0] or "pretrained"
    members = len(model.checkpoints)
    return f"{stem}-x{members}" if members > 1 else stem


class DecodingJobs:
    def __init__(self, graph: Graph, config: Config, data: DataJobs) -> None:
        self._graph = graph
        self._config = config
        self._data = data
        self.abilities = abilities_of_students(config)
        usual_recipe = "leverage" if hub_model_of(config) else "combined"
        self._ood_recipe: str = config["evaluation"].get("ood_recipe", usual_recipe)

    def assembly(self, model: PlannedModel) -> Config:
        """Returns the settings from which a job puts the model together."""
        decoding = without(self._config["decoding"], ["estimator"])
        if model.is_second_order:
            decoding["estimator"] = "second_order"
        if self.abilities[model.student]["is_sampled"]:
            decoding = {**decoding, "noise_seed": decoding["noise_seed"] + model.noise_offset}
        else:
            decoding = without(decoding, _SAMPLING_KEYS)
        return {
            "checkpoints": model.checkpoints,
            "vocabulary": self._data.vocabulary,
            "decoding": {**decoding, "dropout_samples": model.dropout_samples, **model.sampling},
            "plugins": plugin_hashes(self._config, model.student),
            **precision_setting(self._config),
        }

    def records(self, model: PlannedModel, name: str, text: Ref | None = None) -> Ref:
        """Plans the decoding of a set. `text` is needed only if `name` is not a set's own."""
        return self._records(model, name, text or self._data.sets[name], self._ood_recipe)

    def records_for_choice(self, model: PlannedModel, name: str) -> Ref:
        """Plans a decoding by which a model is chosen among candidates.

        The choice reads no ood_score, and all later training follows from its key. So `leverage`
        and `encoder` give it the same key, and changing between them trains nothing again.
        """
        recipe = "encoder" if self._ood_recipe == "leverage" else self._ood_recipe
        return self._records(model, name, self._data.sets[name], recipe)

    def _records(self, model: PlannedModel, name: str, text: Ref, recipe: str) -> Ref:
        settings = {**self.assembly(model), **self._encoder_setting(model, recipe), "set": text}
        label = f"decode {name} with {model.owner.label}"
        job = self._graph.add("decode", _folder_stem(model), label, settings)
        return self._graph.link(model.owner.link(f"decode-{name.replace(', part ', '-part')}"), job)

    def scores(self, model: PlannedModel, name: str, labels: Ref) -> Ref:
        """Plans the scoring of translations that people have judged."""
        encoder = self._encoder_setting(model, self._ood_recipe)
        settings = {**self.assembly(model), **encoder, "labels": labels}
        label = f"score {name} with {model.owner.label}"
        job = self._graph.add("score", _folder_stem(model), label, settings)
        return self._graph.link(model.owner.link(f"score-{name}"), job)

    def calibration(self, model: PlannedModel) -> Ref:
        encoder = self._encoder_setting(model, self._ood_recipe)
        fitted_to = encoder or {"valid": self.records(model, "valid")}
        settings = {
            **self.assembly(model),
            "corpus": self._data.corpus,
            **fitted_to,
            "false_alarm_rate": self._config["evaluation"]["false_alarm_rate"],
        }
        label = f"calibrate {model.owner.label}"
        job = self._graph.add("calibrate", _folder_stem(model), label, settings)
        return self._graph.link(model.owner.link("calibrate"), job)

    def _check_against(
        self, student: PlannedModel, teacher: PlannedModel, is_refitted: bool
    ) -> Ref:
        """Plans the comparison of the two on the student's translations of the validation set."""
        own = self.assembly(student)
        teachers = self.assembly(teacher)
        settings = {
            **own,
            "plugins": sorted({*own["plugins"], *teachers["plugins"]}),
            "teachers": teachers["checkpoints"],
            "teacher_decoding": teachers["decoding"],
            "valid": self.records(student, "valid"),
            "is_refitted": is_refitted,
        }
        name = student.owner.label
        stem = _folder_stem(student)
        job = self._graph.add("check_student", stem, f"check {name}", settings, student=name)
        return self._graph.link(student.owner.link("check"), job)

    def _encoder_setting(self, model: PlannedModel, recipe: str) -> Config:
        """Plans the fit that a recipe of ood_score measures sources against.

        With `combined` there is no such job, and the setting is left out.
        """
        if recipe == "combined":
            return {}
        first_member = replace(model, checkpoints=model.checkpoints[:1], dropout_samples=0)
        settings = {
            **self.assembly(first_member),
            "decoding": {},  # the fit translates nothing
            "valid": self._data.sets["valid"],
        }
        if recipe != "encoder":
            settings["recipe"] = recipe
        label = f"fit the encoder of {model.owner.label}"
        job = self._graph.add("fit_encoder", _folder_stem(first_member), label, settings)
        return {"encoder": self._graph.link(model.owner.link("encoder"), job)}
