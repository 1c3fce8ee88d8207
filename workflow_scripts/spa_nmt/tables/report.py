"""report.html, and the headline table that a run ends with."""

import base64
import platform
from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from spa_nmt import __version__
from spa_nmt.common.artefacts import CURVES, HEADLINE
from spa_nmt.common.files import read_json, write_text
from spa_nmt.common.pages import render
from spa_nmt.data.cleaning import filter_warnings
from spa_nmt.tables.figures import COLOURS, panels, save
from spa_nmt.tables.grids import Grid, amount, distinct, listed, number, where
from spa_nmt.tables.papers import beside_ours
from spa_nmt.tables.protocols import Experiment, Inputs, Task
from spa_nmt.tables.registry import TABLES
from spa_nmt.tables.regression import loss_warning, validation_bleu
from spa_nmt.translate.rows import Row, make_row
from spa_nmt.uncertainty.calibration import load_fitted

EXAMPLES = 4
LIBRARIES = ("torch", "fairseq", "sacrebleu", "sacremoses", "subword-nmt", "h5py", "numpy")


@dataclass
class Section:
    name: str
    title: str
    grids: list[Grid]
    figures: dict[str, str] = field(default_factory=dict)


def inputs(experiment: Experiment, tables: dict[str, Any]) -> Inputs:
    compare, models = experiment.compare, experiment.models
    shown = next(
        (name for name in ("spa_laplace_refit", "spa_laplace") if name in compare), compare[-1]
    )
    runs = {
        f"{name}, seed {seed}": models.against_start(name, seed)
        for name in compare
        for seed in models.seeds(name)
    }
    students = {label: run["validation"] for label, run in runs.items() if run}
    return ({"students": students} if students else {}) | {
        "tables": tables,
        "config": {
            key: value
            for key, value in experiment.config.items()
            if key not in ("engine", "downloads")
        },
        "corpus": experiment.data.corpus,
        "sets": experiment.data.sets,
        "checkpoints": {name: models.model(name, 1).checkpoints for name in compare},
        "examples": {
            "system": shown,
            "vocabulary": experiment.data.vocabulary,
            "calibration": models.calibration(models.model(shown, 1)),
            "records": experiment.records(
                models.model(shown, 1), [experiment.tests[0], *experiment.ood]
            ),
        },
    }


def headline(tables: dict[str, list[Any]]) -> Grid:
    """Each system's cost and BLEU on the first test set, and how its most specific measure detects each set."""
    scores, detected = tables.get("quality", []), tables.get("detection", [])
    scores = [row for row in scores if row.test_set == scores[0].test_set]
    detected = [
        row for row in detected if row.in_domain == detected[0].in_domain and ":" not in row.ood
    ]
    lines = []
    for system in distinct([*scores, *detected], "system"):
        own = where(detected, system=system)
        measure = next(
            (
                m
                for m in ("bleu_variance", "KU", "TU", "unigram_surprisal")
                if where(own, measure=m)
            ),
            "",
        )
        lines.append(line := {"System": system, "Measure": measure})
        for row in where(scores, system=system):
            line |= {
                "Params": amount(row.params),
                "Time": number(row.training_time),
                "BLEU": number(row.bleu),
            }
        line |= {
            f"{row.ood} ": number(row.auroc) for row in where(own, measure=measure)
        }  # a set may be called Time
    parts = (
        ["Training time over the standard model's"]
        if any(line.get("Time") for line in lines)
        else []
    )
    parts += [f"BLEU on {row.test_set}" for row in scores[:1]]
    parts += [f"AUROC of each set against {row.in_domain} (50 is chance)" for row in detected[:1]]
    return listed(", ".join(parts), lines, 2 if detected else 1)


def _curves(histories: dict[str, list[dict[str, Any]]]) -> Any:
    """Each system's learning rate and losses, from the curves of its own jobs, with its snapshots marked."""
    figure, every = panels(2 * len(histories), height=2.0)
    for (system, jobs), rates, losses in zip(
        histories.items(), every[::2], every[1::2], strict=True
    ):
        updates = np.array([point for job in jobs for point in job["updates"]]).reshape(-1, 3)
        valid = np.array([point for job in jobs for point in job["validation"]])
        rates.plot(updates[:, 0], updates[:, 1], color="black", lw=1)
        if snapshots := [
            (job["validation"][-1][0], job["final_rate"]) for job in jobs if job["snapshot"]
        ]:
            rates.plot(*zip(*snapshots, strict=True), "v", color=COLOURS["KU"], label="snapshot")
        groups = np.array_split(updates, max(1, min(len(updates), 100)))
        means = np.array([group.mean(0)[::2] for group in groups])
        losses.plot(*means.T, color=COLOURS["TU"], lw=1, label="training loss")
        losses.plot(
            *valid.T, "o-", ms=2.5, lw=1, color=COLOURS["ood_score"], label="validation NLL"
        )
        rates.set(title=system, xlabel="Update", ylabel="Learning rate")
        losses.set(title=system, xlabel="Update", ylabel="Nats a token")
    return figure


def _embedded(folder: Path, names: Iterable[str]) -> dict[str, str]:
    return {
        name: base64.b64encode((folder / f"{name}.png").read_bytes()).decode() for name in names
    }


def _training(task: Task) -> Section:
    histories: dict[str, list[dict[str, Any]]] = {}
    choices, shown = [], set()
    for system, checkpoints in task["checkpoints"].items():
        jobs = []
        for ref in checkpoints:
            result = task.result(ref)
            for trial in result.get("tried", []) if ref not in shown else []:
                values = ", ".join(f"{key} {value}" for key, value in trial["values"].items())
                chosen = "chosen" if trial["values"] == result["chosen"] else ""
                choices.append(
                    [system, values, number(trial["bleu"], 2), number(trial.get("auroc")), chosen]
                )
            if (
                curves := task.root / Path(result.get("checkpoint", ref)).with_name(CURVES)
            ).exists() and ref not in shown:
                cycle = task.is_cycle(result.get("checkpoint", ref))
                jobs += (
                    [read_json(curves) | {"snapshot": cycle}]
                    if cycle or len(checkpoints) == 1
                    else []
                )
            shown.add(ref)
        histories |= {system: jobs} if jobs else {}
    section = Section("training", "Training", [])
    if choices:
        section.grids.append(
            Grid(
                "Choices on validation data, seed 1",
                ["System", "Tried", "BLEU", "AUROC", ""],
                choices,
                2,
            )
        )
    if histories:
        save(_curves(histories), task.root / "figures" / "training")
        section.figures = _embedded(task.root / "figures", ("training",))
    return section


def _examples(task: Task) -> dict[str, list[Row]]:
    described = task["examples"]
    examples: dict[str, list[Row]] = {}
    tokenizer = task.tokenizer()
    _, calibration = load_fitted(task.path(described["calibration"]))
    for name, ref in described["records"].items():
        rows = [
            make_row(n, record, tokenizer, calibration, True)
            for n, record in enumerate(task.records(ref), 1)
        ]
        rows.sort(key=lambda row: row.knowledge_uncertainty or row.total_uncertainty or 0)
        if not examples:
            examples[f"The most certain of {name}"] = rows[:EXAMPLES]
        examples[f"The least certain of {name}"] = rows[: -EXAMPLES - 1 : -1]
    return examples


def _provenance(task: Task) -> list[Grid]:
    corpus = task.result(task["corpus"])
    versions = [["spa-nmt", __version__], ["Python", platform.python_version()]]
    versions += [[name, metadata.version(name)] for name in LIBRARIES]
    hashes = [["training ids", corpus["corpus_hash"]], ["dictionaries", corpus["dictionary_hash"]]]
    hashes += [[name, task.fingerprint(ref)] for name, ref in task["sets"].items()]
    cleaning = [
        ["kept", f"{corpus['sentences']:,}"],
        *([name, f"{n:,}"] for name, n in corpus["dropped"].items()),
    ]
    return [
        Grid("Training pairs, and those that each filter dropped", ["Filter", "Pairs"], cleaning),
        Grid("Versions", ["Package", "Version"], versions, 2),
        Grid("Data", ["Text", "SHA-256"], hashes, 2),
    ]


def write(task: Task) -> None:
    config = task["config"]
    tables = {name: TABLES[name].read(task.root) for name in task["tables"]}
    sections = (
        [Section("paper", "Beside the published figures", [beside_ours(config["paper"], tables)])]
        if "paper" in config
        else []
    )
    for name, rows in tables.items():
        images = _embedded(task.root / "figures", TABLES[name].figures)
        sections.append(
            Section(
                name,
                TABLES[name].title or name.replace("_", " ").capitalize(),
                TABLES[name].layout(rows),
                images,
            )
        )
    top = headline(tables)
    scores = {label: validation_bleu(task, own) for label, own in task.get("students", {}).items()}
    warnings = [warning for label, own in scores.items() if (warning := loss_warning(label, own))]
    corpus = task.result(task["corpus"])
    warnings += filter_warnings(
        corpus["sentences"], corpus["dropped"], config["text"]["max_dropped"]
    )
    if scores:
        lines = [
            [label, number(own["own"], 2), number(own["start"], 2)] for label, own in scores.items()
        ]
        sections.append(
            Section(
                "start",
                "Against the start",
                [Grid("Validation BLEU", ["System", "Own", "Pretrained"], lines)],
            )
        )
    page = render(
        "report.html",
        name=config["name"],
        languages=[config["source_lang"], config["target_lang"]],
        headline=top,
        warnings=warnings,
        sections=[*sections, _training(task)],
        example_system=task["examples"]["system"],
        examples=_examples(task),
        provenance=_provenance(task),
        config=yaml.safe_dump(config, sort_keys=False, allow_unicode=True),
    )
    write_text(
        task.root / HEADLINE,
        top.markdown() * bool(top.rows) + "".join(f"\n{line}\n" for line in warnings),
    )
    write_text(task.root / "report.html", "".join(page))
