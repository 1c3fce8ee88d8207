"""How much a judge's job asks, as far as that is known before it runs."""

from collections.abc import Sequence

from spa_nmt.corpora.sources import read_rated
from spa_nmt.pipeline.config.basics import languages
from spa_nmt.pipeline.plan.graph import Job, Plan
from spa_nmt.review.judges.base import Question, rough_token_count
from spa_nmt.review.judges.prompt import tokens_to_send
from spa_nmt.review.judges.trial import with_trial
from spa_nmt.tables.rulings import questions_about
from spa_nmt.translate.metricx_inputs import text_of

USUAL_SET_TOKENS = 120_000  # of 2,000 pairs, where the labels are not here to be counted


def metricx_tokens(plan: Plan, job: Job) -> int:
    questions = _questions(plan, job)
    return USUAL_SET_TOKENS if questions is None else rough_token_count(map(text_of, questions))


def what_is_sent(plan: Plan, jobs: Sequence[Job]) -> str:
    """Returns a line for each unfinished job that sends text to a judge's server."""
    lines = []
    for job in jobs:
        if job.rule != "ask_judge" or plan.is_done(job):
            continue
        amount = "every row, once the labels have been downloaded"
        if questions := _questions(plan, job):
            amount = f"{len(questions):,} pairs, in about {tokens_to_send(questions):,} tokens"
        judge = f"{job.settings['model']} at {job.settings['url']}"
        lines.append(f"For {job.context['name']}, {judge} is sent {amount}.\n")
    return "".join(lines)


def _questions(plan: Plan, job: Job) -> list[Question] | None:
    """Returns them with those of the trial, or None if the labels are still to be downloaded."""
    reading = plan.graph.job_of(job.settings["labels"])
    (source,) = reading.context["sources"]
    if "path" not in source["labels"]:
        return None
    questions = questions_about(read_rated(source), languages(plan.config))
    return with_trial(questions[: reading.settings.get("sample")])
