"""Shares short jobs out among few submissions, since each of those waits in a cluster's queue."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from spa_nmt.common.files import value_hash
from spa_nmt.pipeline.config.basics import without
from spa_nmt.pipeline.plan.graph import Job, Plan
from spa_nmt.pipeline.plan.rules import SHORT_RULES
from spa_nmt.pipeline.run.estimate import Estimator

BATCH_SECONDS = 15 * 60  # half of what the rules that decode ask for
LEAST_JOB_SECONDS = 15  # to start Python and load a model

Batch = list[Job]  # jobs of one rule, which run one after another


def batches_of(plan: Plan, jobs: Sequence[Job], estimator: Estimator) -> list[Batch]:
    """Puts each job in one batch. That of a job which is not short holds nothing else.

    A batch has the jobs of one system, so that no system waits for another's training. They all
    have as many short jobs in a chain before them, so no batch ever waits for itself.
    """
    systems_by_job = plan.systems_by_job()
    depths = _short_jobs_before(plan, jobs)
    alike: dict[object, list[Job]] = defaultdict(list)
    for job in jobs:
        first_system = systems_by_job.get(job.name, [])[:1]
        kind = (job.rule, depths[job.name], *first_system)
        alike[kind if job.rule in SHORT_RULES else job.name].append(job)
    return [batch for group in alike.values() for batch in _cut_to_size(group, estimator)]


def _short_jobs_before(plan: Plan, jobs: Sequence[Job]) -> Counter[str]:
    """Returns, by name, the most short jobs among these on any path to each job."""
    short_names = {job.name for job in jobs if job.rule in SHORT_RULES}
    depths: Counter[str] = Counter()
    for job in plan.graph.jobs.values():
        through_needs = (depths[name] + (name in short_names) for name in job.needs)
        depths[job.name] = max(through_needs, default=0)
    return depths


def _cut_to_size(jobs: Sequence[Job], estimator: Estimator) -> Iterator[Batch]:
    batch: Batch = []
    batch_seconds = 0.0
    for job in jobs:
        seconds = max(LEAST_JOB_SECONDS, estimator.cost(job).seconds)
        if batch and batch_seconds + seconds > BATCH_SECONDS:
            yield batch
            batch = []
            batch_seconds = 0
        batch.append(job)
        batch_seconds += seconds
    yield batch


def share_processes(jobs: Sequence[Job]) -> None:
    """Tells each decoding job of those among these that differ from it only in their set."""
    jobs_by_model: dict[str, list[Job]] = defaultdict(list)
    for job in jobs:
        if job.rule == "decode":
            jobs_by_model[value_hash(without(job.settings, ["set"]))].append(job)
    for group in jobs_by_model.values():
        for job in group:
            job.context["alongside"] = [other.name for other in group if other is not job]
