"""Rough disk space and device time of jobs that have not run."""

import math
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from spa_nmt.common.files import human_size, read_json
from spa_nmt.common.plugins import student_abilities
from spa_nmt.common.progress import log
from spa_nmt.data.sources import FILE_KEYS, read_source
from spa_nmt.models.architecture import Architecture
from spa_nmt.pipeline.config.loading import languages
from spa_nmt.pipeline.plan.graph import RESULT, TRAINING_RULES, Job, Plan

# Sustained operations a second in training: one core on a tiny model, and the paper's 18 hours on an A100.
SPEED = {"cpu": 4e10, "cuda": 2.4e13}
USUAL_TOKENS = 30  # in a sentence, where the text is not here to count
SET_SENTENCES = 2000


@dataclass
class Cost:
    disk: float = 0
    seconds: float = 0


class Estimator:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._config = plan, plan.config
        self._abilities = student_abilities(
            [Path(plugin["path"]) for plugin in self._config["plugins"]]
        )
        text = self._config["text"]
        size = text["max_types"] or text["bpe_merges"] + 200
        shapes = Architecture.from_config(self._config["model"]).shapes(size, size)
        model = {
            "vocabulary_size": size,
            "dim": self._config["model"]["dim"],
            "parameters": sum(map(math.prod, shapes.values())),
        }
        model = (hub := self._config.get("pretrained", {}).get("huggingface")) or model
        self._parameters, size = model["parameters"], model["vocabulary_size"]
        self._head, self._merges = size * model["dim"], 8000 if hub else text["bpe_merges"]
        self._id_bytes = 2 if size <= 2**16 else 4

    @cached_property
    def tokens(self) -> tuple[float, str]:
        """The corpus's target tokens, end tokens included, and how they were found."""
        prepared = self._plan.root / self._plan.targets["prepare"][0] / RESULT
        if prepared.exists():
            counts = read_json(prepared)
            return counts["target_tokens"] + counts["sentences"], "counted"
        if "tokens" in self._config["data"]:
            return self._config["data"]["tokens"], "as stated"
        pairs = self._config["data"]["pairs"]
        sources = next(
            job for job in self._plan.graph.jobs.values() if job.rule == "collect"
        ).context["sources"]
        local = [
            s
            for s in sources
            if (files := [s[k] for k in FILE_KEYS if k in s]) and all("path" in f for f in files)
        ]
        sample = [
            pair
            for s in local
            for pair in islice(read_source(s, languages(self._config), "replace"), 5000)
        ]
        if not sample:
            return pairs * USUAL_TOKENS, f"assuming {USUAL_TOKENS} a sentence"
        # Measured on German: 3.8 characters a piece at 2,000 merges and 4.3 at 3,000, levelling off near 5.3.
        piece = min(5.3, max(1.5, 0.87 * math.log2(self._merges) - 5.7))
        return pairs * (
            1 + sum(len(target or "") for _, target in sample) / len(sample) / piece
        ), "sampled"

    def cost(self, job: Job) -> Cost:
        settings, tokens, weights = job.settings, self.tokens[0], 4 * self._parameters
        forward = 2 * self._parameters / SPEED[self._config["engine"]["device"]]  # seconds a token
        if job.rule == "store":
            members, share = len(settings["teachers"]), tokens / settings["shard"][1]
            return Cost(
                share * members * ((2 + self._id_bytes) * settings["k"] + 4),
                share * members * forward,
            )
        if job.rule in TRAINING_RULES:
            schedule, objective = settings["schedule"], settings["objective"]
            head = (
                self._head
                / self._parameters
                * self._abilities[objective.get("student", "categorical")]["has_scale"]
            )
            passes = {"refit": 1, "s2d": 3 + 12 * self._head / self._parameters}.get(
                objective["kind"], 3
            ) + 3 * head
            passes += 0 if settings.get("stores") else len(settings.get("teachers", ()))
            files = len({1, *schedule["average"]}) + 3 * (schedule["schedule"] == "triangular")
            return Cost(
                files * weights * (1 + head),
                schedule["epochs"] * schedule.get("epoch_share", 1) * tokens * passes * forward,
            )
        if job.rule == "decode":
            networks = len(settings["checkpoints"]) + settings["decoding"]["dropout_samples"]
            work = (
                min(SET_SENTENCES, self._config["data"]["pairs"] / 20)
                * tokens
                / self._config["data"]["pairs"]
                * settings["decoding"]["beam"]
            )
            return Cost(16 * work, 5 + 2 * networks * work * forward)
        if job.rule == "self_translate" and "shard" in settings:
            return Cost(
                10 * tokens / settings["shard"][1],
                settings["decoding"]["beam"] * tokens / settings["shard"][1] * forward,
            )
        if job.rule == "bundle":
            return Cost(weights * len(settings["checkpoints"]))
        shards = self._config["data"]["shards"]
        return Cost(
            tokens
            * {"collect": 10, "tokenise": 11 / shards, "binarise": 4 / shards, "merge": 5}.get(
                job.rule, 0
            )
        )


def free_space(path: Path) -> int:
    return shutil.disk_usage(
        next(folder for folder in (path.absolute(), *path.absolute().parents) if folder.exists())
    ).free


def warn_if_disk_is_short(plan: Plan, jobs: Sequence[Job]) -> None:
    estimator = Estimator(plan)
    needed, free = sum(estimator.cost(job).disk for job in jobs), free_space(plan.root)
    if needed > free:
        stored = any(job.rule == "store" for job in jobs)
        remedy = (
            "lower k, or use `k: full`, which stores nothing"
            if stored
            else "or ask for fewer seeds or systems"
        )
        log.warning(
            f"Warning: this run needs about {human_size(needed)}, and {human_size(free)} are free for {plan.root}. "
            f"Free some space, {remedy}. `spa plan` shows the parts."
        )
