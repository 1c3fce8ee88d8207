"""Trains the t5-small study's student and head for ten times as many updates, and follows their KU.

docs/t5-study.md has the commands and the results. Each step goes on from what it last saved, and
the runs of `train` may go side by side.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

from spa_nmt import Translator
from spa_nmt.backends.torch.measuring import token_measures
from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import atomic, read_json, write_json
from spa_nmt.kernels.tensors import spans
from spa_nmt.models.bundle import Bundle
from spa_nmt.models.checkpoint import load_checkpoint
from spa_nmt.models.decoding import HUGGINGFACE_SEARCH
from spa_nmt.models.tokenizers import load_tokenizer
from spa_nmt.models.weights import Checkpoint
from spa_nmt.students import get_student
from trial_report import TEACHER, write_report
from trial_training import CPU, STUDENT, Frozen, Learner, Recipe, batches_of, train_once

MEMBERS = 3
SCORED_AT_ONCE = 24  # sentences
SAVE_SECONDS = 180
LOG_EVERY = 25  # updates

# These are the settings that the preset t5_news gives `spa_laplace` and `spa_head`.
DISTIL = {"kind": "distil", "student": STUDENT, "lambda": 0.5, "mu": "auto", "temperature": 0.8}
STUDENT_RATES = {"schedule": "linear", "lr": 1e-4, "warmup": "auto", "warmup_from": 5e-5}
REFIT = {"kind": "refit", "student": STUDENT, "focus": 1.0, "foreign": 0.3}
HEAD_RATES = {"schedule": "linear", "lr": 1e-3, "warmup": 0, "warmup_from": 0.0}
STUDENT_POINTS = (0, 75, 190, 375, 750)
RECIPES = {
    "student": Recipe(DISTIL, STUDENT_RATES, STUDENT_POINTS),
    "head": Recipe(REFIT, HEAD_RATES, (0, 38, 95, 190, 380)),
    # `auto` is the middle one of the paper's three values of mu, and this is the largest.
    "paper": Recipe(DISTIL | {"mu": 3e-6}, STUDENT_RATES, STUDENT_POINTS, plain_start=True),
}


class Trial:
    """The study's results folder, and the trial's own folder within it."""

    def __init__(self, results: Path) -> None:
        self._results = results
        self.folder = results / "student_trial"
        self.settings_file = self.folder / "settings.json"

    def study_file(self, pattern: str) -> Path:
        paths = list(self._results.glob(pattern))
        if len(paths) != 1:
            raise SpaError(
                f"{self._results} has {len(paths)} of {pattern}, and the trial needs one. "
                "Train the snapshots in a new folder, as docs/t5-study.md shows."
            )
        return paths[0]

    def settings(self) -> dict[str, Any]:
        if not self.settings_file.exists():
            raise SpaError(f"{self.settings_file} is missing. Run the step `prepare` first.")
        return read_json(self.settings_file)

    def model(self) -> Checkpoint:
        return load_checkpoint(self.study_file("systems/standard/seed1/checkpoint.pt"))

    def snapshots(self) -> list[Checkpoint]:
        return [
            load_checkpoint(self.study_file(f"systems/snapshot_ensemble/seed1/cycle{n}/last.pt"))
            for n in range(1, MEMBERS + 1)
        ]

    def bundle(self, checkpoint: Checkpoint) -> Bundle:
        tokenizer = load_tokenizer(self.study_file("corpus/vocabulary-*"))
        return Bundle.assemble([checkpoint], tokenizer, **HUGGINGFACE_SEARCH)

    def frozen(self, name: str, checkpoints: list[Checkpoint]) -> Frozen:
        return Frozen(checkpoints, self.settings()["precision"], self.folder / "states" / name)

    def scores_file(self, run: str, updates: int) -> Path:
        return self.folder / f"{run}-{updates}.npz"


def spread_lines(path: Path, count: int) -> list[str]:
    """Returns lines at even steps through a file, whose first lines hold only a few documents."""
    lines = [line for line in path.read_text("utf-8").split("\n") if line.strip()]
    if len(lines) < count:
        raise SpaError(f"{path} has only {len(lines)} lines. Lower --lines.")
    return [lines[index * len(lines) // count] for index in range(count)]


def prepare(trial: Trial, options: argparse.Namespace) -> None:
    """Fixes the settings, and has t5-small make the translations that every system will score."""
    if trial.settings_file.exists():
        raise SpaError(f"{trial.folder} is prepared already. Delete it to start another trial.")
    sets = {path.stem: spread_lines(path, options.lines) for path in options.files}
    if len(sets) != len(options.files) or len(sets) < 2:
        raise SpaError("Give the in-domain file and at least one other, each with its own name.")
    translator = Translator(trial.bundle(trial.model()), precision="int8", threads=options.threads)
    translator.quiet = True
    records = [record for lines in sets.values() for record in translator.records(lines)]
    settings = {
        "batch_tokens": options.batch_tokens,
        "precision": options.precision,
        "sets": list(sets),
        "sources": [record.source_ids for record in records],
        "translations": [record.best.ids for record in records],
    }
    trial.folder.mkdir(exist_ok=True)
    write_json(trial.settings_file, settings)


def save_scores(trial: Trial, path: Path, members: list[Checkpoint], frozen: Frozen | None) -> None:
    """Saves each fixed translation's mean of each token measure.

    The states come from `frozen`, if that has the members' weights below the output layers.
    """
    settings = trial.settings()
    sources, targets = settings["sources"], settings["translations"]
    networks = [member.network(CPU, settings["precision"]) for member in members]
    bundle = trial.bundle(members[0])
    student = get_student(bundle.student)
    noise = None if bundle.noise is None else torch.from_numpy(bundle.noise)
    by_length = np.argsort([len(ids) for ids in targets], kind="stable")
    scores: dict[str, np.ndarray] = {}
    for rows in spans(len(by_length), SCORED_AT_ONCE):
        lines = by_length[rows]
        batch = [networks[0].pad([side[line] for line in lines]) for side in (sources, targets)]
        with torch.no_grad():
            if frozen:
                states = list(frozen.states(f"test{rows.start}", *batch))
            else:
                states = [net.force(net.encode(batch[0]), batch[1]) for net in networks]
            measures = token_measures(networks, states, student, noise)
        ends = np.cumsum([len(targets[line]) for line in lines])
        for name, values in measures.items():
            means = [sentence.mean() for sentence in np.split(values, ends[:-1])]
            scores.setdefault(name, np.empty(len(targets)))[lines] = means
    with atomic(path) as partial, partial.open("wb") as out:
        np.savez(out, **scores)


def score_teacher(trial: Trial, _: argparse.Namespace) -> None:
    """Measures the snapshot ensemble."""
    path = trial.scores_file(TEACHER, 0)
    if not path.exists():
        save_scores(trial, path, trial.snapshots(), None)


def train(trial: Trial, options: argparse.Namespace) -> None:
    """Trains one run, and measures it along the way."""
    settings = trial.settings()
    recipe = RECIPES[options.run]
    snapshots = trial.snapshots()
    standard = trial.model()
    teacher = trial.frozen(TEACHER, snapshots)
    model = trial.frozen("model", [standard])
    batches = batches_of(trial.study_file("corpus/data-bin-*"), settings["batch_tokens"])
    learner = Learner(recipe, standard if recipe.is_head else snapshots[-1], settings["precision"])
    del snapshots
    state_file = trial.folder / f"{options.run}.pt"
    if state_file.exists():
        learner.restore(state_file)

    last_save = time.monotonic()
    for point in recipe.measured_at:
        if options.until is not None and point > options.until:
            break
        losses = []
        while learner.updates < point:
            losses.append(train_once(learner, recipe, batches, teacher, model))
            if learner.updates % LOG_EVERY == 0:
                print(
                    f"{options.run}: update {learner.updates}, loss "
                    f"{np.mean(losses[-LOG_EVERY:]):.3f}, {time.process_time():.0f} s of CPU time",
                    flush=True,
                )
            if learner.updates == point or time.monotonic() - last_save > SAVE_SECONDS:
                learner.save(state_file)
                last_save = time.monotonic()
        path = trial.scores_file(options.run, point)
        if learner.updates == point and not path.exists():
            save_scores(trial, path, [learner.checkpoint()], model if recipe.is_head else None)


def report(trial: Trial, _: argparse.Namespace) -> None:
    """Writes curves.tsv and its figure in the trial's folder, from all that has been measured."""
    points = [(TEACHER, 0)]
    points += [(run, point) for run, recipe in RECIPES.items() for point in recipe.measured_at]
    paths = {point: trial.scores_file(*point) for point in points}
    scores = {point: dict(np.load(path)) for point, path in paths.items() if path.exists()}
    if (TEACHER, 0) not in scores:
        raise SpaError("The teacher has not been measured. Run the step `teacher` first.")
    write_report(scores, trial.settings()["sets"], trial.folder / "curves")


def main() -> None:
    commands = argparse.ArgumentParser(description=__doc__)
    commands.add_argument("results", type=Path, help="the study's results folder")
    commands.add_argument("--threads", type=int, default=1)
    subcommands = commands.add_subparsers(required=True)

    parser = subcommands.add_parser("prepare", help=prepare.__doc__)
    parser.add_argument("files", type=Path, nargs="+", help="in-domain text, then shifted text")
    parser.add_argument("--lines", type=int, default=300, help="of each file")
    parser.add_argument("--batch-tokens", type=int, default=1024)
    parser.add_argument("--precision", choices=("fp32", "bf16"), default="fp32")
    parser.set_defaults(step=prepare)

    subcommands.add_parser("teacher", help=score_teacher.__doc__).set_defaults(step=score_teacher)

    parser = subcommands.add_parser("train", help=train.__doc__)
    parser.add_argument("run", choices=RECIPES)
    parser.add_argument("--until", type=int, help="measure no later update than this")
    parser.set_defaults(step=train)

    subcommands.add_parser("report", help=report.__doc__).set_defaults(step=report)

    options = commands.parse_args()
    torch.set_num_threads(options.threads)
    try:
        options.step(Trial(options.results), options)
    except (SpaError, OSError) as error:
        raise SystemExit(str(error)) from None


if __name__ == "__main__":
    main()
