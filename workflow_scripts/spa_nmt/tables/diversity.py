"""`diversity`: what each categorical student gains over its teacher, and how far the teacher's members differ."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from spa_nmt.common.errors import SpaError
from spa_nmt.tables.grids import Grid, grouped, listed, number
from spa_nmt.tables.protocols import Experiment, Inputs, Task
from spa_nmt.tables.quality import members_bleu, scorers, translation_inputs, translations
from spa_nmt.tables.table import Table


@dataclass
class Row:
    teacher: str
    test_set: str
    teacher_bleu: float
    student_bleu: float
    difference: float
    cross_bleu: float
    student: str


def inputs(experiment: Experiment) -> Inputs:
    systems = {name: experiment.systems[name] for name in experiment.compare}
    students = (name for name, system in systems.items() if system["kind"] == "student")
    teachers = {
        name: systems[name]["teacher"]
        for name in students
        if not experiment.can(name, "has_distribution_loss")
    }
    if not teachers:
        raise SpaError(
            "`diversity` compares teachers with categorical students. Add one to `compare`."
        )
    runs = {name: translation_inputs(experiment, name) for name in [*teachers.values(), *teachers]}
    return {"references": experiment.references(), "teachers": teachers, "systems": runs}


def rows(task: Task) -> Iterator[Row]:
    for test_set, bleu in scorers(task).items():
        scores = {
            system: float(
                np.mean([bleu.score(translations(task, run["records"][test_set])) for run in runs])
            )
            for system, runs in task["systems"].items()
        }
        for student, teacher in task["teachers"].items():
            before, after, cross = (
                scores[teacher],
                scores[student],
                members_bleu(task, task["systems"][teacher], test_set),
            )
            yield Row(teacher, test_set, before, after, after - before, cross, student)


def layout(rows: list[Row]) -> list[Grid]:
    def line(row: Row) -> dict[str, str]:
        names = {"Teacher": row.teacher, "Student": row.student}
        bleus = {
            "Teacher BLEU": number(row.teacher_bleu, 2),
            "Student BLEU": number(row.student_bleu, 2),
        }
        return (
            names
            | bleus
            | {"Difference": f"{row.difference:+.2f}", "CrossBLEU": number(row.cross_bleu)}
        )

    return [
        listed(f"Teachers and students on {name}", list(map(line, own)), 2)
        for name, own in grouped(rows, "test_set")
    ]


TABLE = Table("diversity", Row, inputs, rows, layout)
