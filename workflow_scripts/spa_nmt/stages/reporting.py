"""report.html, and the headline table that a run ends with."""

import base64
import platform
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any

import yaml

from spa_nmt import __version__
from spa_nmt.artefacts import CURVES, FIGURES, HEADLINE
from spa_nmt.corpus.vocabulary import Vocabulary
from spa_nmt.experiment.graph import RULES, STARTED, folder_of
from spa_nmt.files import read_json, write_text
from spa_nmt.pages import render
from spa_nmt.report import figures
from spa_nmt.report.grids import GRIDS, Grid, headline, number
from spa_nmt.report.papers import beside_ours
from spa_nmt.report.tables import markdown, read_table
from spa_nmt.rows import Row, make_row
from spa_nmt.stages.task import Task
from spa_nmt.uncertainty.calibration import load_fitted

EXAMPLES = 4
LIBRARIES = ("torch", "fairseq", "sacrebleu", "sacremoses", "subword-nmt", "h5py", "numpy")
TITLES = {"topk": "Stored classes", "ensemble_size": "Ensemble size", "datasets": "Data"}


@dataclass
class Section:
    name: str
    title: str
    grids: list[Grid]
    figures: dict[str, str] = field(default_factory=dict)


def _embedded(folder: Path, names: tuple[str, ...]) -> dict[str, str]:
    return {name: base64.b64encode((folder / f"{name}.png").read_bytes()).decode() for name in names}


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
                choices.append([system, values, number(trial["bleu"], 2), number(trial.get("auroc")), chosen])
            job = folder_of(result.get("checkpoint", ref))
            if job.startswith(RULES["train"][0]) and ref not in shown:
                cycle = read_json(task.path(f"{job}/{STARTED}"))["settings"]["schedule"]["schedule"] == "triangular"
                if cycle or len(checkpoints) == 1:
                    jobs.append(read_json(task.path(f"{job}/{CURVES}")) | {"snapshot": cycle})
            shown.add(ref)
        histories |= {system: jobs} if jobs else {}
    section = Section("training", "Training", [])
    if choices:
        section.grids.append(
            Grid("Choices on validation data, seed 1", ["System", "Tried", "BLEU", "AUROC", ""], choices, 2)
        )
    if histories:
        figures.save(figures.training(histories), task.root / "figures" / "training")
        section.figures = _embedded(task.root / "figures", ("training",))
    return section


def _examples(task: Task) -> dict[str, list[Row]]:
    described = task["examples"]
    examples: dict[str, list[Row]] = {}
    target = Vocabulary(task.path(described["vocabulary"])).target
    _, calibration = load_fitted(task.path(described["calibration"]))
    for name, ref in described["records"].items():
        rows = [make_row(n, record, target, calibration, True) for n, record in enumerate(task.records(ref), 1)]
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
    hashes += [[name, task.result(ref)["stamp"]] for name, ref in task["sets"].items()]
    cleaning = [
        ["kept", f"{corpus['sentences']:,}"],
        *([name, f"{n:,}"] for name, n in corpus["dropped"].items()),
    ]
    return [
        Grid("Training pairs, and those that each filter dropped", ["Filter", "Pairs"], cleaning),
        Grid("Versions", ["Package", "Version"], versions, 2),
        Grid("Data", ["Text", "SHA-256"], hashes, 2),
    ]


def report(task: Task) -> None:
    config = task["config"]
    tables = {name: read_table(task.path(ref)) for name, ref in task["tables"].items()}
    sections = (
        [Section("paper", "Beside the paper", [beside_ours(config["paper"], tables)])] if "paper" in config else []
    )
    for name, rows in tables.items():
        images = _embedded(task.root / "figures", FIGURES.get(name, ()))
        sections.append(Section(name, TITLES.get(name, name.capitalize()), GRIDS[name](rows), images))
    top = headline(tables)
    page = render(
        "report.html",
        name=config["name"],
        languages=[config["source_lang"], config["target_lang"]],
        headline=top,
        sections=[*sections, _training(task)],
        example_system=task["examples"]["system"],
        examples=_examples(task),
        provenance=_provenance(task),
        config=yaml.safe_dump(config, sort_keys=False, allow_unicode=True),
    )
    write_text(task.root / HEADLINE, markdown(top) if top.rows else "")
    write_text(task.root / "report.html", "".join(page))
