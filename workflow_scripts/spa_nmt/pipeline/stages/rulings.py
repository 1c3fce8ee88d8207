"""The stages that have a judge read every translation of a rated set."""

from collections import Counter

from spa_nmt.common.artefacts import LABELS, RULINGS
from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import read_json
from spa_nmt.common.hub import HubModel
from spa_nmt.common.progress import log
from spa_nmt.documents.labels import Labels
from spa_nmt.pipeline.stages.task import Task
from spa_nmt.review.judges.base import Judge, NoRuling, Question, Ruling, rough_token_count
from spa_nmt.review.judges.docket import Docket
from spa_nmt.review.judges.trial import why_failed, with_trial
from spa_nmt.tables.rulings import Rulings, questions_about
from spa_nmt.translate.metricx import MetricX
from spa_nmt.translate.metricx_inputs import MetricXFiles, text_of


def ask_judge(task: Task) -> None:
    """The key comes from the environment that the job inherits, and is written nowhere."""
    from spa_nmt.review.judges.language_model import LanguageModelJudge

    judge = LanguageModelJudge(task["url"], task["model"], address_setting="evaluation.judge.url")
    _store_rulings(task, judge, _questions(task))


def run_metricx(task: Task) -> None:
    from spa_nmt.pipeline.stages.devices import job_device  # which needs torch

    model = task.hub_model()
    assert model
    files = MetricXFiles(model, HubModel.of(task.job.context["tokenizer"]))
    judge = MetricX(files, task["precision"], str(job_device(task)))
    questions = _questions(task)
    with task.meter.working():
        _store_rulings(task, judge, questions)
    task.meter.count_tokens(rough_token_count(map(text_of, with_trial(questions))))


def _questions(task: Task) -> list[Question]:
    labels = Labels(**read_json(task.path(f"{task['labels']}/{LABELS}")))
    return questions_about(labels, tuple(task["languages"]))


def _store_rulings(task: Task, judge: Judge, questions: list[Question]) -> None:
    """Each ruling is on the disk as soon as it has come, for a job that is started again."""
    path = task.folder / RULINGS
    if path.exists():  # The job was killed just before it ended.
        return
    docket = Docket(judge, cache=False)
    with docket.keeping_work(path):
        trial = docket.trial()
        if reason := why_failed(trial):
            log.warning(
                f"Warning: {judge.name} has failed its trial: {reason}. The agreement table shows "
                "its penalty, but does not join that with `risk`."
            )
        answers = docket.rulings(questions)
        failures = Counter(answer.reason for answer in answers if isinstance(answer, NoRuling))
        if failures.total() == len(answers):
            ((usual_reason, _),) = failures.most_common(1)
            raise SpaError(
                f"{judge.name} gave no ruling at all, mostly since {usual_reason}.",
                "Name another under evaluation.judge.",
            )
        penalties = [answer.penalty if isinstance(answer, Ruling) else None for answer in answers]
        Rulings(judge.name, penalties, dict(failures), trial).save(path)
