"""One update of 3,584 tokens at the paper's size, through fairseq's trainer, the optimiser included."""

from collections.abc import Iterator
from pathlib import Path

from measure import Result, fastest, isolated
from paper_size import BATCH_TOKENS, IDENTITY, LENGTH, random_store
from spa_nmt.pipeline.config.defaults import with_defaults
from spa_nmt.training.run import Run


def step(folder: Path, student: str | None, members: int) -> float:
    """With no student, fairseq's own criterion and dropout."""
    from fairseq.criterions.label_smoothed_cross_entropy import LabelSmoothedCrossEntropyCriterion
    from fairseq.trainer import Trainer

    from spa_nmt.training.setup import build_trainer

    optimiser = with_defaults({"training": {"batch_tokens": BATCH_TOKENS}}, 4_500_000)["training"]
    objective = {
        "kind": "distil",
        "student": student or "categorical",
        "lambda": 0.5,
        "temperature": 0.8,
    }
    run = Run(
        str(folder), str(folder), 1, optimiser, {}, objective, start=str(folder / "categorical.pt")
    )
    if student:
        run.store = {"shards": [str(folder / f"{members}.h5")], "identity": vars(IDENTITY)}
    trainer, _ = build_trainer(run)
    if not student:
        cfg, task = trainer.cfg, trainer.task
        del trainer
        trainer = Trainer(
            cfg,
            task,
            task.build_model(cfg.model),
            LabelSmoothedCrossEntropyCriterion(task, False, 0.1),
        )
    batch = next(trainer.get_train_iterator(1, load_dataset=False).next_epoch_itr())
    assert batch["ntokens"] == BATCH_TOKENS
    return fastest(lambda: trainer.train_step([batch]), 3)


def run(folder: Path) -> Iterator[Result]:
    for members in (5, 20):
        random_store(folder / f"{members}.h5", BATCH_TOKENS // LENGTH, members)
    standard, standard_memory = isolated(step, folder, None, 0)
    yield Result("train: fairseq's standard step", standard, "s", peak_memory_mb=standard_memory)
    for student, bound in (
        ("categorical", 1.1),
        ("dirichlet", 1.6),
        ("gaussian", 1.4),
        ("laplace", 1.4),
    ):
        seconds, memory = isolated(step, folder, student, 5)
        yield Result(
            f"train: {student} step, over standard",
            seconds / standard,
            "times",
            f"<= {bound}",
            memory,
        )
        if student in ("gaussian", "laplace"):
            yield Result(
                f"train: {student} memory, over standard",
                memory / standard_memory,
                "times",
                "<= 1.1",
            )
            more, more_memory = isolated(step, folder, student, 20)
            yield Result(
                f"train: {student} step, 20 members over 5",
                more / seconds,
                "times",
                "<= 1.1",
                more_memory,
            )
            yield Result(
                f"train: {student} memory, 20 members over 5",
                more_memory / memory,
                "times",
                "<= 1.1",
            )
