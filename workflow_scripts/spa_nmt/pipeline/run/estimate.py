"""Estimates the disk space and the device time of jobs that have not run.

A job's time is its target tokens, times the operations that each takes, over the device's speed.
That speed is a rough guess until a preflight has measured it for each rule.
"""

import math
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from spa_nmt.common.files import human_size, read_json
from spa_nmt.common.progress import log
from spa_nmt.corpora.sources import read_source
from spa_nmt.models.architecture import Architecture
from spa_nmt.pipeline.config.basics import Config, adapter_of, hub_model_of, languages
from spa_nmt.pipeline.config.defaults import expected_vocabulary_size
from spa_nmt.pipeline.config.inputs import files_of
from spa_nmt.pipeline.config.loading import abilities_of_students
from spa_nmt.pipeline.plan.folders import RESULT
from spa_nmt.pipeline.plan.graph import Job, Plan
from spa_nmt.pipeline.plan.rules import REVIEWING_RULES, TRAINING_RULES, rule_group
from spa_nmt.pipeline.run import filter_costs
from spa_nmt.pipeline.run.adapter_costs import AdapterCosts
from spa_nmt.pipeline.run.judge_costs import metricx_tokens
from spa_nmt.pipeline.run.pool_size import PoolSize, pool_size
from spa_nmt.pipeline.run.speeds import Speed, Speeds

# These are what one core sustains in training a tiny model, and what the paper's 18 hours on an
# A100 come to.
GUESSED_OPERATIONS_PER_SECOND = {"cpu": 4e10, "cuda": 2.4e13}
GUESSED_TENSOR_CORE_OPERATIONS = 1e14  # a third of an A100's peak in bf16, for a large model
GUESSED_DECODE_START_SECONDS = 5
USUAL_SENTENCE_TOKENS = 30  # where the text is not here to be counted
USUAL_SET_SENTENCES = 2000
SAMPLED_PAIRS = 5000  # of each source
HUB_MERGES = 8000  # BPE with so many merges cuts text about as finely as a downloaded model does

BYTES_PER_WEIGHT = 4
TEXT_BYTES_PER_TOKEN = 10  # for both sides
RECORD_BYTES_PER_TOKEN = 16  # of each hypothesis
TRAINING_PASSES = 3  # a backward pass costs two forward passes
S2D_OUTPUT_PASSES = 12  # four samples each go through the output layer, forward and back
OPTIMISER_STATE_COPIES = 3  # a cycle keeps the weights again, with Adam's two moments


class CorpusSize(NamedTuple):
    tokens: float  # on the target side, with the end tokens
    method: str  # how the number was found, in words


@dataclass
class Cost:
    disk: float = 0  # bytes
    seconds: float = 0  # of one GPU, or of one core


class Estimator:
    def __init__(self, plan: Plan, measured: Speeds | None = None) -> None:
        self._plan = plan
        self._config = plan.config
        self.measured = measured or {}
        self._abilities = abilities_of_students(plan.config)
        model = hub_model_of(plan.config) or _described_new_model(plan.config)
        self._parameters = model["parameters"]
        self._output_layer_share = model["vocabulary_size"] * model["dim"] / model["parameters"]
        self._bytes_per_id = 2 if model["vocabulary_size"] <= 2**16 else 4

    def cost(self, job: Job) -> Cost:
        speed = self.measured.get(rule_group(job.rule)) or self._guessed_speed(job)
        operations = self._target_tokens(job) * self.operations_per_token(job)
        return Cost(self._disk(job), speed.seconds_for(operations))

    def _guessed_speed(self, job: Job) -> Speed:
        if job.rule in REVIEWING_RULES:
            return filter_costs.guessed_speed(job)
        device = self._config["engine"]["device"]
        operations_per_second = GUESSED_OPERATIONS_PER_SECOND[device]
        if device == "cuda" and self.adapters and self.adapters.uses_tensor_cores:
            operations_per_second = GUESSED_TENSOR_CORE_OPERATIONS
        fixed_seconds = GUESSED_DECODE_START_SECONDS if job.rule == "decode" else 0
        return Speed(fixed_seconds, operations_per_second)

    @cached_property
    def adapters(self) -> AdapterCosts | None:
        if not adapter_of(self._config):
            return None
        pairs = self._config["data"]["pairs"]
        sentence_tokens = self.corpus_size.tokens / pairs if pairs else 0
        return AdapterCosts(self._config, sentence_tokens or USUAL_SENTENCE_TOKENS)

    @cached_property
    def corpus_size(self) -> CorpusSize:
        data = self._config["data"]
        if not data["train"]:
            return CorpusSize(0, "no training text")
        merged = self._plan.root / self._plan.targets["prepare"][0] / RESULT
        if merged.exists():
            counts = read_json(merged)
            return CorpusSize(counts["target_tokens"] + counts["sentences"], "counted")
        tokens, method = self._unfiltered_size
        return CorpusSize(filter_costs.kept_share(self._config) * tokens, method)

    @cached_property
    def _unfiltered_size(self) -> CorpusSize:
        data = self._config["data"]
        if "tokens" in data:
            return CorpusSize(data["tokens"], "as stated")
        targets = self._sampled_targets()
        if not targets:
            method = f"assuming {USUAL_SENTENCE_TOKENS} a sentence"
            return CorpusSize(data["pairs"] * USUAL_SENTENCE_TOKENS, method)
        characters = sum(map(len, targets)) / len(targets)
        return CorpusSize(data["pairs"] * (1 + characters / self._piece_length()), "sampled")

    @cached_property
    def _pool_size(self) -> PoolSize:
        return pool_size(self._config)

    def _sampled_targets(self) -> list[str]:
        """Reads the start of each training source that is on the disk already."""
        collect = next(job for job in self._plan.graph.jobs.values() if job.rule == "collect")
        targets = []
        for source in collect.context["sources"]:
            files = files_of(source)
            if files and all("path" in file for file in files):
                pairs = read_source(source, languages(self._config), "replace")
                targets += [target or "" for _, target in islice(pairs, SAMPLED_PAIRS)]
        return targets

    def _piece_length(self) -> float:
        """Returns the characters in a subword.

        German has 3.8 at 2,000 merges and 4.3 at 3,000, and levels off near 5.3.
        """
        merges = HUB_MERGES if hub_model_of(self._config) else self._config["text"]["bpe_merges"]
        return min(5.3, max(1.5, 0.87 * math.log2(merges) - 5.7))

    def _target_tokens(self, job: Job) -> float:
        """Returns how many target tokens the job's model works through."""
        settings = job.settings
        corpus_tokens = self.corpus_size.tokens
        if job.rule in REVIEWING_RULES:
            return filter_costs.judged_share(job, self._config) * self._unfiltered_size.tokens
        if job.rule == "run_metricx":  # which has no target, so these are all that it reads
            return metricx_tokens(self._plan, job)
        if job.rule == "train_further":
            return settings["schedule"]["epochs"] * self._pool_size.mixed
        if job.rule == "decode" and self._plan.graph.job_of(settings["set"]).rule == "gather_pool":
            return self._pool_size.offered
        if job.rule in TRAINING_RULES:
            schedule = settings["schedule"]
            return schedule["epochs"] * schedule.get("epoch_share", 1) * corpus_tokens
        if job.rule in ("store", "self_translate") and "shard" in settings:
            _, shard_count = settings["shard"]
            return corpus_tokens / shard_count
        if job.rule in ("decode", "score", "check_student"):
            return self._set_tokens()
        return 0

    def _set_tokens(self) -> float:
        """Guesses that an evaluation set has a twentieth of the corpus's size, up to a limit."""
        pairs = self._config["data"]["pairs"]
        if not self._config["data"]["train"]:
            return USUAL_SET_SENTENCES * USUAL_SENTENCE_TOKENS
        return min(USUAL_SET_SENTENCES, pairs / 20) * self.corpus_size.tokens / pairs

    def operations_per_token(self, job: Job) -> float:
        """A forward pass takes a multiplication and an addition for each of the model's weights."""
        if job.rule in REVIEWING_RULES:  # whose speed is in tokens, whatever the model
            return 1
        if job.rule == "run_metricx":
            return 2 * job.context["encoder_weights"]
        return 2 * self._parameters * self._passes_per_token(job) * self._positions_per_token(job)

    def _positions_per_token(self, job: Job) -> float:
        if not self.adapters:
            return 1
        if job.rule in TRAINING_RULES:
            return self.adapters.training_positions_per_token()
        return self.adapters.positions_per_token()

    def _passes_per_token(self, job: Job) -> float:
        settings = job.settings
        if job.rule in TRAINING_RULES:
            return self._training_passes(settings)
        if job.rule == "store":
            return len(settings["teachers"])
        if job.rule == "check_student":  # the student runs for its KU, and again for its scales
            return 2 + len(settings["teachers"])
        if job.rule == "self_translate":
            return settings["decoding"]["beam"]
        if job.rule in ("decode", "score"):
            networks = len(settings["checkpoints"]) + settings["decoding"]["dropout_samples"]
            if job.rule == "score":
                return networks
            rows = settings["decoding"].get("samples") or settings["decoding"]["beam"]
            return 2 * networks * rows  # a search is half as efficient
        return 0

    def _training_passes(self, settings: Config) -> float:
        kind = settings["objective"]["kind"]
        passes: float = self.adapters.training_passes if self.adapters else TRAINING_PASSES
        if kind == "refit":  # its model is frozen
            passes = 1
        if kind == "s2d":
            passes += S2D_OUTPUT_PASSES * self._output_layer_share
        passes += TRAINING_PASSES * self._scale_head_share(settings)
        if not settings.get("stores"):
            passes += len(settings.get("teachers", ()))
        return passes

    def _scale_head_share(self, settings: Config) -> float:
        """A scale head is a second output layer, which beside an adapter has a low rank."""
        if not self._has_scale_head(settings):
            return 0
        if self.adapters:
            return self.adapters.head_parameters / self._parameters
        return self._output_layer_share

    def _has_scale_head(self, settings: Config) -> bool:
        return self._abilities[settings["objective"].get("student", "categorical")]["has_scale"]

    def _checkpoint_bytes(self, settings: Config) -> float:
        if self.adapters:
            return self.adapters.checkpoint_bytes(self._has_scale_head(settings))
        return BYTES_PER_WEIGHT * self._parameters * (1 + self._scale_head_share(settings))

    def _bundle_bytes(self, settings: Config) -> float:
        """A bundle's base takes no space, since its files are hard links to the imported ones."""
        if not self.adapters:
            return BYTES_PER_WEIGHT * self._parameters * len(settings["checkpoints"])
        return self.adapters.checkpoint_bytes(has_head=True) * len(settings["checkpoints"])

    def _disk(self, job: Job) -> float:
        settings = job.settings
        tokens = self._target_tokens(job)
        if job.rule in TRAINING_RULES:
            copies = len({1, *settings["schedule"]["average"]})
            if job.rule == "train_cycle":
                copies += OPTIMISER_STATE_COPIES
            return copies * self._checkpoint_bytes(settings)
        if job.rule == "bundle":
            return self._bundle_bytes(settings)
        if job.rule == "import_model" and self.adapters:
            return self.adapters.base_bytes
        if job.rule == "store":  # each class has an id and a half float, and the rest has a float
            member_bytes = (self._bytes_per_id + 2) * settings["k"] + 4
            return tokens * len(settings["teachers"]) * member_bytes
        if job.rule == "decode":
            return RECORD_BYTES_PER_TOKEN * tokens * settings["decoding"]["beam"]
        if job.rule == "self_translate":
            return TEXT_BYTES_PER_TOKEN * tokens
        if job.rule == "review_pairs":
            return filter_costs.risk_bytes(job, self._config)
        if job.rule in ("collect", "cut_corpus") and "filter" in self._config["data"]:
            return TEXT_BYTES_PER_TOKEN * self._unfiltered_size.tokens
        shards = max(1, self._config["data"]["shards"])
        bytes_per_corpus_token = {
            "collect": TEXT_BYTES_PER_TOKEN,
            "tokenise": 11 / shards,
            "binarise": 4 / shards,
            "merge": 5,
        }
        return self.corpus_size.tokens * bytes_per_corpus_token.get(job.rule, 0)


def _described_new_model(config: Config) -> Config:
    """Returns the sizes that the config states of a Hugging Face model, for one of our own."""
    types = expected_vocabulary_size(config)
    shapes = Architecture.from_config(config["model"]).shapes(types, types)
    return {
        "vocabulary_size": types,
        "dim": config["model"]["dim"],
        "parameters": sum(map(math.prod, shapes.values())),
    }


def free_space(path: Path) -> int:
    """Returns the free bytes of the disk on which `path` is, or would be."""
    path = path.absolute()
    return shutil.disk_usage(next(place for place in (path, *path.parents) if place.exists())).free


def warn_if_disk_is_short(plan: Plan, jobs: Sequence[Job]) -> None:
    estimator = Estimator(plan)
    needed = sum(estimator.cost(job).disk for job in jobs)
    free = free_space(plan.root)
    if needed <= free:
        return
    if any(job.rule == "store" for job in jobs):
        remedy = "lower k, or use `k: full`, which stores nothing"
    else:
        remedy = "or ask for fewer seeds or systems"
    log.warning(
        f"Warning: this run needs about {human_size(needed)}, and {human_size(free)} are free for "
        f"{plan.root}. Free some space, {remedy}. `spa plan` shows the parts."
    )
