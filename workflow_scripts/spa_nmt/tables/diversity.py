"""`diversity`: each categorical student's gain over its teacher, and how far its members differ."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from spa_nmt.common.errors import SpaError
from spa_nmt.tables.grids import Grid, grouped, listed, number
from spa_nmt.tables.protocols import Experiment, Inputs, Task
from spa_nmt.tables.table import Table
from spa_nmt.tables.translations import (
    bleu_scorers,
    mean_cross_bleu,
    translation_inputs,
    translations,
)


@dataclass
class Row:
    teacher: str
    test_set: str
    teacher_bleu: float
    student_bleu: float
    difference: float
    cross_bleu: float  # of the teacher's members against one another
    student: str


def inputs(experiment: Experiment) -> Inputs:
    teacher_of = {}
    for name in experiment.compare:
        system = experiment.systems[name]
        if system["kind"] == "student" and not experiment.can(name, "has_distribution_loss"):
            teacher_of[name] = system["teacher"]
    if not teacher_of:
        raise SpaError(
            "`diversity` compares teachers with categorical students. Add one to `compare`."
        )
    systems = [*teacher_of.values(), *teacher_of]
    runs = {name: translation_inputs(experiment, name) for name in systems}
    return {"references": experiment.references(), "teachers": teacher_of, "systems": runs}


def rows(task: Task) -> Iterator[Row]:
    for test_set, bleu in bleu_scorers(task).items():
        mean_bleu = {}
        for system, runs in task["systems"].items():
            by_seed = [bleu.score(translations(task, run["records"][test_set])) for run in runs]
            mean_bleu[system] = float(np.mean(by_seed))
        for student, teacher in task["teachers"].items():
            yield Row(
                teacher=teacher,
                test_set=test_set,
                teacher_bleu=mean_bleu[teacher],
                student_bleu=mean_bleu[student],
                difference=mean_bleu[student] - mean_bleu[teacher],
                cross_bleu=mean_cross_bleu(task, task["systems"][teacher], test_set),
                student=student,
            )


def _line(row: Row) -> dict[str, str]:
    return {
        "Teacher": row.teacher,
        "Student": row.student,
        "Teacher BLEU": number(row.teacher_bleu, 2),
        "Student BLEU": number(row.student_bleu, 2),
        "Difference": f"{row.difference:+.2f}",
        "CrossBLEU": number(row.cross_bleu),
    }


def layout(rows: list[Row]) -> list[Grid]:
    return [
        listed(f"Teachers and students on {test_set}", [_line(row) for row in group], labels=2)
        for test_set, group in grouped(rows, "test_set")
    ]


TABLE = Table("diversity", Row, inputs, rows, layout)
