"""Estimates the work and the disk space of the jobs of `data.filter`."""

from spa_nmt.pipeline.config.basics import Config
from spa_nmt.pipeline.plan.filter_jobs import SAMPLE_PAIRS
from spa_nmt.pipeline.plan.graph import Job
from spa_nmt.pipeline.run.speeds import Speed

_RISK_BYTES_PER_PAIR = 25
_START_SECONDS = 5
# What one core manages, in target tokens a second. A token counts as one operation.
_GUESSED_WITH_FIRST_PASS = Speed(_START_SECONDS, 3000)
_GUESSED_WITHOUT = Speed(_START_SECONDS, 1500)


def judged_share(job: Job, config: Config) -> float:
    """Returns how much of the corpus the job reads with the reviewer."""
    if job.rule == "fit_first_pass":
        return min(1, SAMPLE_PAIRS / config["data"]["pairs"])
    _, shard_count = job.settings["shard"]
    return 1 / shard_count


def risk_bytes(job: Job, config: Config) -> float:
    return _RISK_BYTES_PER_PAIR * config["data"]["pairs"] * judged_share(job, config)


def guessed_speed(job: Job) -> Speed:
    return _GUESSED_WITH_FIRST_PASS if job.settings.get("first_pass") else _GUESSED_WITHOUT


def kept_share(config: Config) -> float:
    """What `max_risk` keeps is not known beforehand, so it is taken to be everything."""
    return config["data"].get("filter", {}).get("keep", 1)
