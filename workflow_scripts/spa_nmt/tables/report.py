"""report.html, which gathers an experiment's tables and figures, with examples and provenance."""

import base64
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import yaml

from spa_nmt.common.artefacts import HEADLINE
from spa_nmt.common.files import write_text
from spa_nmt.common.pages import render
from spa_nmt.common.planned import Ref
from spa_nmt.corpora.cleaning import filter_warnings
from spa_nmt.tables import training_history
from spa_nmt.tables.experiment import Experiment, Inputs
from spa_nmt.tables.figures import save
from spa_nmt.tables.filtering import Example, FilterSummary
from spa_nmt.tables.grids import Grid, number
from spa_nmt.tables.headline import headline
from spa_nmt.tables.papers import beside_ours
from spa_nmt.tables.provenance import package_versions, shown_config
from spa_nmt.tables.registry import TABLES
from spa_nmt.tables.regression import START, STUDENT, loss_warning, validation_bleu
from spa_nmt.tables.student_check import StudentCheck, check_inputs, warnings_of
from spa_nmt.tables.task import Task
from spa_nmt.translate.measuring import make_row
from spa_nmt.translate.rows import Row
from spa_nmt.uncertainty.calibration import load_fitted

EXAMPLES = 4  # sentences from each set
# The examples come from the first of these that is compared, or else from the last system.
EXAMPLE_SYSTEMS = ("spa_laplace_refit", "spa_laplace")
_TRAINING_TEXT = re.compile('<section class="training-text">.*?</section>\n', re.DOTALL)


@dataclass
class Section:
    name: str  # its anchor in the page
    title: str
    grids: list[Grid]
    figures: dict[str, str] = field(default_factory=dict)  # by name, a PNG in base64
    pairs: dict[str, list[Example]] = field(default_factory=dict)  # of the corpus, by title


def _student_inputs(experiment: Experiment) -> Inputs:
    """Plans the validation of each student of a pretrained model, against that model."""
    students = {}
    for system in experiment.compare:
        for seed in experiment.models.seeds(system):
            comparison = experiment.models.against_start(system, seed)
            if comparison:
                students[f"{system}, seed {seed}"] = comparison["validation"]
    return {"students": students} if students else {}


def _example_inputs(experiment: Experiment) -> Inputs:
    preferred = [system for system in EXAMPLE_SYSTEMS if system in experiment.compare]
    system = preferred[0] if preferred else experiment.compare[-1]
    model = experiment.models.model(system, 1)
    return {
        "system": system,
        "vocabulary": experiment.data.vocabulary,
        "calibration": experiment.models.calibration(model),
        "records": experiment.records(model, [experiment.tests[0], *experiment.ood]),
    }


def inputs(experiment: Experiment, tables: dict[str, Ref]) -> Inputs:
    """Plans what the report reads, given the job of each table that it shows."""
    filtered = experiment.data.filtered
    return {
        **({"filter": filtered} if filtered else {}),
        **_student_inputs(experiment),
        "checks": check_inputs(experiment),
        "tables": tables,
        "config": shown_config(experiment.config),
        "corpus": experiment.data.corpus,
        "sets": experiment.data.sets,
        "checkpoints": {
            system: experiment.models.model(system, 1).checkpoints for system in experiment.compare
        },
        "examples": _example_inputs(experiment),
    }


def _embedded_figures(task: Task, names: Iterable[str]) -> dict[str, str]:
    images = {name: (task.root / "figures" / f"{name}.png").read_bytes() for name in names}
    return {name: base64.b64encode(image).decode() for name, image in images.items()}


def _table_section(task: Task, name: str, rows: list[Any]) -> Section:
    table = TABLES[name]
    title = table.title or name.replace("_", " ").capitalize()
    return Section(name, title, table.layout(rows), _embedded_figures(task, table.figures))


def _students_section(bleus: dict[str, dict[str, float]]) -> Section:
    lines = [
        [label, number(scores[STUDENT], 2), number(scores[START], 2)]
        for label, scores in bleus.items()
    ]
    grid = Grid("Validation BLEU", ["System", "Own", "Pretrained"], lines)
    return Section("start", "Against the start", [grid])


def _filter_section(task: Task, summary: FilterSummary) -> Section:
    save(summary.figure(), task.root / "figures" / "filter")
    figures = _embedded_figures(task, ["filter"])
    return Section("filter", "The corpus's filter", summary.grids(), figures, summary.examples())


def _training_section(task: Task) -> Section:
    section = Section("training", "Training", [])
    choices = training_history.choices(task)
    if choices.rows:
        section.grids.append(choices)
    curves = training_history.curves(task)
    if curves:
        save(training_history.figure(curves), task.root / "figures" / "training")
        section.figures = _embedded_figures(task, ["training"])
    return section


def _examples(task: Task) -> dict[str, list[Row]]:
    """Returns the least certain sentences of each set, after the most certain of the first."""
    tokenizer = task.tokenizer()
    _, calibration = load_fitted(task.path(task["examples"]["calibration"]))
    examples: dict[str, list[Row]] = {}
    for name, job in task["examples"]["records"].items():
        rows = [
            make_row(line, record, tokenizer, calibration, searched=True)
            for line, record in enumerate(task.records(job), 1)
        ]
        rows.sort(key=lambda row: row.knowledge_uncertainty or row.total_uncertainty or 0)
        if not examples:
            examples[f"The most certain of {name}"] = rows[:EXAMPLES]
        examples[f"The least certain of {name}"] = list(reversed(rows[-EXAMPLES:]))
    return examples


def _provenance(task: Task, corpus: dict[str, Any] | None) -> list[Grid]:
    grids = []
    hashes = []
    if corpus:
        counts = {"kept": corpus["sentences"], **corpus["dropped"]}
        lines = [[name, f"{count:,}"] for name, count in counts.items()]
        title = "Training pairs, and those that each filter dropped"
        grids.append(Grid(title, ["Filter", "Pairs"], lines))
        hashes.append(["training ids", corpus["corpus_hash"]])
        hashes.append(["dictionaries", corpus["dictionary_hash"]])
    hashes += [[name, task.fingerprint(text)] for name, text in task["sets"].items()]
    versions = [[name, version] for name, version in package_versions(task.config).items()]
    grids.append(Grid("Versions", ["Package", "Version"], versions, labels=2))
    grids.append(Grid("Data", ["Text", "SHA-256"], hashes, labels=2))
    return grids


def without_training_text(page: str) -> str:
    """Returns the report without the filter's examples, whose own text can hold no tag."""
    return _TRAINING_TEXT.sub("", page)


def write(task: Task) -> None:
    """Writes the report, and beside it the headline that a run prints when it ends."""
    config = task["config"]
    tables = {name: TABLES[name].read(task.root) for name in task["tables"]}
    corpus = task.result(task["corpus"]) if task["corpus"] else None
    student_bleus = {
        label: validation_bleu(task, validation)
        for label, validation in task.get("students", {}).items()
    }

    sections = []
    if "paper" in config:
        grid = beside_ours(config["paper"], tables)
        sections.append(Section("paper", "Beside the published figures", [grid]))
    sections += [_table_section(task, name, rows) for name, rows in tables.items()]
    if student_bleus:
        sections.append(_students_section(student_bleus))
    sections.append(_training_section(task))

    losses = [loss_warning(label, scores) for label, scores in student_bleus.items()]
    warnings = [warning for warning in losses if warning]
    for system, jobs in task["checks"].items():
        warnings += warnings_of(system, [StudentCheck.read(task.result(job)) for job in jobs])
    if task.get("filter"):
        filter_summary = FilterSummary(**task.result(task["filter"])["summary"])
        sections.append(_filter_section(task, filter_summary))
        warnings += filter_summary.warnings()
    if corpus:
        max_dropped = config["text"]["max_dropped"]
        warnings += filter_warnings(corpus["sentences"], corpus["dropped"], max_dropped)

    summary = headline(tables)
    page = render(
        "report.html",
        name=config["name"],
        languages=[config["source_lang"], config["target_lang"]],
        headline=summary,
        warnings=warnings,
        sections=sections,
        example_system=task["examples"]["system"],
        examples=_examples(task),
        provenance=_provenance(task, corpus),
        config=yaml.safe_dump(config, sort_keys=False, allow_unicode=True),
    )
    summary_text = summary.markdown() if summary.rows else ""
    write_text(task.root / HEADLINE, summary_text + "".join(f"\n{line}\n" for line in warnings))
    write_text(task.root / "report.html", "".join(page))
