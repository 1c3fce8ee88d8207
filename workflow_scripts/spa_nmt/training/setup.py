"""From a `Run` to fairseq's trainer."""

import math
import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from fairseq import options, tasks
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from fairseq.trainer import Trainer

from spa_nmt.common.errors import SpaError
from spa_nmt.models.architecture import SCALE_HEAD, Architecture
from spa_nmt.models.checkpoint import Checkpoint, load_checkpoint
from spa_nmt.students import Student, get_student
from spa_nmt.students.objectives import Distillation, Likelihood, Objective, Refit, SelfDistribution
from spa_nmt.students.store.layout import Identity
from spa_nmt.students.store.reader import Store
from spa_nmt.text.dictionary import SPECIAL_IDS
from spa_nmt.training.models import build_model
from spa_nmt.training.plugin import SpaCriterion, WithPredictions
from spa_nmt.training.run import Run
from spa_nmt.training.unusual_sources import Shifts

MU_TIMES_VOCABULARY = (
    2e-6 * 32768
)  # DD is a sum over the vocabulary, so `mu: auto` keeps mu * V at the paper's


def split_batch(batch_tokens: int, max_tokens: int, ranks: int) -> tuple[int, int]:
    """Tokens for each device, and batches to accumulate, that make up the effective batch."""
    accumulated = math.ceil(batch_tokens / (max_tokens * ranks))
    return batch_tokens // (accumulated * ranks), accumulated


def fairseq_config(run: Run, architecture: Architecture) -> Any:
    ranks, optimiser = int(os.environ.get("WORLD_SIZE", 1)), run.optimiser
    tokens, accumulated = split_batch(optimiser["batch_tokens"], optimiser["max_tokens"], ranks)
    flags = asdict(architecture) | {
        "arch": "transformer",
        "source_lang": "source",
        "target_lang": "target",
        "dataset_impl": "mmap",
        "optimizer": "adam",
        "adam_betas": "(0.9, 0.98)",
        "adam_eps": 1e-8,
        "weight_decay": optimiser["weight_decay"],
        "clip_norm": optimiser["clip_norm"],
        "lr_scheduler": "spa",
        "max_tokens": tokens,
        "update_freq": accumulated,
        "required_batch_size_multiple": 1,
        "num_workers": 0 if run.device == "cpu" else max(1, run.threads - 1),
        "data_buffer_size": 0 if run.device == "cpu" else 10,
        "seed": run.seed,
        "save_dir": run.folder,
        "cpu": run.device == "cpu",
        "bf16": optimiser["precision"] == "bf16",
        "fp16": optimiser["precision"] == "fp16",
        "fp16_no_flatten_grads": run.device == "cpu",  # fairseq keeps flat gradients on a GPU
        "distributed_world_size": ranks,
        "distributed_backend": "gloo" if run.device == "cpu" else "nccl",
        "ddp_backend": "legacy_ddp",
    }
    arguments = [run.data]
    for name, value in flags.items():
        if value is not False:
            arguments += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
    parser = options.get_training_parser()
    try:
        parsed = options.parse_args_and_arch(parser, [*arguments, *optimiser["fairseq_args"]])
    except SystemExit:
        raise SpaError(
            f"training.fairseq_args: fairseq does not accept {optimiser['fairseq_args']}."
        ) from None
    parsed.left_pad_source = False  # as live teachers read it; the result is the same
    parsed.tpu = False  # which fairseq infers from --bf16
    parsed.device_id = int(os.environ.get("LOCAL_RANK", 0))
    parsed.distributed_rank = int(os.environ.get("RANK", 0))
    return convert_namespace_to_omegaconf(parsed)


def student_name(objective: dict[str, Any]) -> str:
    return objective.get("student", "dirichlet" if objective["kind"] == "s2d" else "categorical")


def make_objective(
    settings: dict[str, Any], student: Student, smoothing: float, vocabulary_size: int
) -> Objective:
    mu = (
        MU_TIMES_VOCABULARY / vocabulary_size
        if settings.get("mu", "auto") == "auto"
        else settings["mu"]
    )
    if settings["kind"] == "distil":
        return Distillation(student, smoothing, settings["lambda"], mu, settings["temperature"])
    if settings["kind"] == "s2d":
        return SelfDistribution(smoothing, mu, settings["samples"], settings["noise"])
    if settings["kind"] == "refit":
        return Refit(student, settings["focus"])
    return Likelihood(smoothing)


def build_trainer(run: Run) -> tuple[Trainer, Checkpoint]:
    """And a checkpoint of what it trains with only the frozen weights, which half precision must not round."""
    start = load_checkpoint(Path(run.start)) if run.start else None
    architecture = start.architecture if start else Architecture(**run.architecture or {})
    special = start.special if start else SPECIAL_IDS
    cfg = fairseq_config(run, architecture if architecture.network == "fairseq" else Architecture())
    device = torch.device(
        "cpu" if run.device == "cpu" else f"cuda:{cfg.distributed_training.device_id}"
    )
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cuda.matmul.allow_tf32 = True
    if cfg.distributed_training.distributed_world_size > 1:
        torch.distributed.init_process_group(cfg.distributed_training.distributed_backend)
    task = tasks.setup_task(cfg.task)
    for known in (task.source_dictionary, task.target_dictionary):
        known.pad_index, known.eos_index, known.unk_index = (
            special.pad,
            special.end,
            special.unknown,
        )
    for split in ("train", "valid"):
        task.load_dataset(split)
    train = task.datasets["train"]
    longest = int(max(train.src_sizes.max(), train.tgt_sizes.max()))
    if longest > cfg.dataset.max_tokens:
        raise SpaError(
            f"A device's batch of {cfg.dataset.max_tokens} tokens cannot hold the longest sentence ({longest}). "
            "Raise training.batch_tokens and training.max_tokens, or use fewer GPUs."
        )
    if run.store:
        shards = [Path(shard) for shard in run.store["shards"]]
        task.datasets["train"] = WithPredictions(
            train, Store(shards, Identity(**run.store["identity"]), len(train))
        )
    student, frozen = get_student(student_name(run.objective)), run.objective["kind"] == "refit"
    if frozen and start:  # scales that fitted the student's own error are a worse start than none
        start = replace(
            start, weights={n: w for n, w in start.weights.items() if not n.startswith(SCALE_HEAD)}
        )
    model = build_model(cfg, task, student, start)
    for name, parameter in model.named_parameters():
        parameter.requires_grad_(not frozen or name.startswith(SCALE_HEAD))
    checkpoints = (load_checkpoint(Path(path)) for path in run.teachers)
    teachers = [c.network(device, run.optimiser["precision"]) for c in checkpoints]
    objective = make_objective(
        run.objective, student, run.optimiser["label_smoothing"], len(task.target_dictionary)
    )
    shifts = Shifts(
        special,
        len(task.source_dictionary),
        run.objective.get("perturb", 0.0),
        run.objective.get("foreign", 0.0),
    )
    criterion = SpaCriterion(task, objective, teachers, frozen, shifts)
    kept = start.weights if frozen and start else {}
    return Trainer(cfg, task, model, criterion), Checkpoint(
        architecture, kept, student_name(run.objective), special
    )
