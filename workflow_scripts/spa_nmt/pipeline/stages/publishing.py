"""The stages that write the tables, the report, the hypotheses and the chosen sentences."""

from spa_nmt.pipeline.stages.task import Task
from spa_nmt.tables import TABLES, chosen, hypotheses, report


def tabulate(task: Task) -> None:
    TABLES[task.job.context["table"]].write(task)


def write_report(task: Task) -> None:
    report.write(task)


def write_hypotheses(task: Task) -> None:
    hypotheses.write(task)


def write_chosen(task: Task) -> None:
    chosen.write(task)
