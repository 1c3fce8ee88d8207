"""Where an experiment stands: each system's state, links with names that a person can guess, and a run's outcome."""

import fcntl
import os
from collections.abc import Collection, Sequence
from pathlib import Path

from spa_nmt.common.artefacts import FAILURE, HEADLINE, INTERRUPTED
from spa_nmt.common.progress import log
from spa_nmt.pipeline.plan.graph import LOCK, RULES, Job, Plan, job_of
from spa_nmt.tables import TABLES
from spa_nmt.tables.grids import Grid

STATES = (
    "failed",
    "running",
    "waiting",
    "done",
)  # a system's is the first that one of its jobs has


def _is_locked(folder: Path) -> bool:
    try:
        with (folder / LOCK).open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _log_text(plan: Plan, job: Job) -> str:
    return plan.log(job).read_text(errors="replace") if plan.log(job).exists() else ""


def _state(plan: Plan, job: Job) -> str:
    """A job that began and left no last word was killed. While its driver lives, it may be requeued."""
    if plan.is_done(job):
        return "done"
    if _is_locked(plan.root / job.name):
        return "running"
    text = _log_text(plan, job).strip()
    killed = text and not text.endswith(INTERRUPTED) and not _is_locked(plan.root)
    return "failed" if killed or FAILURE in text else "waiting"


def _job_of(plan: Plan, ref: str) -> Job:
    return plan.graph.jobs.get(ref) or plan.graph.jobs[job_of(ref)]


def status_table(plan: Plan) -> Grid:
    """A system is done once it is trained. Its log is that of the job behind its state."""
    lines = []
    for bundle in (plan.graph.jobs[name] for name in plan.targets["bundles"]):
        about, checkpoints = bundle.settings["about"], bundle.settings["checkpoints"]
        folder = f"systems/{about['system']}/seed{about['seed']}/"
        models = [_job_of(plan, ref) for ref in checkpoints[::-1]]
        others = [
            _job_of(plan, ref) for name, ref in plan.graph.links.items() if name.startswith(folder)
        ]
        states = [(_state(plan, job), job) for job in models]
        states += [(state, job) for job in others if (state := _state(plan, job)) in STATES[:2]]
        state, job = min(states, key=lambda found: STATES.index(found[0]))
        paths = (plan.root / checkpoints[-1], plan.log(job), (plan.root / bundle.name).parent)
        lines.append(
            [
                about["system"],
                str(about["seed"]),
                state,
                *(str(path) * path.exists() for path in paths),
            ]
        )
    return Grid(
        f"The systems of {plan.config['name']}",
        ["System", "Seed", "State", "Checkpoint", "Log", "Bundle"],
        lines,
        6,
    )


def link_names(plan: Plan, pending: Sequence[Job] = ()) -> None:
    """Renews the links under systems/ and data/, to what exists or is about to."""
    for path in sorted(
        (path for top in ("systems", "data") for path in (plan.root / top).rglob("*")), reverse=True
    ):
        if path.is_symlink():
            path.unlink()
        elif path.is_dir() and not any(path.iterdir()):
            path.rmdir()
    coming = {job.name for job in pending}
    for name, ref in plan.graph.links.items():
        job = _job_of(plan, ref)
        targets = {name: plan.root / (ref if job.rule in RULES else os.path.dirname(ref))}
        for link, target in (
            targets | ({f"{name}.log": plan.log(job)} if ref == job.name else {})
        ).items():
            if (job.name in coming or target.exists()) and not os.path.lexists(
                path := plan.root / link
            ):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.symlink_to(os.path.relpath(target, path.parent))


def show_failures(plan: Plan, jobs: Sequence[Job]) -> None:
    for job in jobs:
        _, found, cause = _log_text(plan, job).rpartition(FAILURE)
        if found and not plan.is_done(job):
            log.error(f"\nError: {cause.strip()}\n(from {plan.log(job)})")


def show_results(plan: Plan, targets: Collection[str]) -> None:
    """The report's headline; or after other targets the systems' states, and the tables that were asked for."""
    if {"all", "report"} & set(targets):
        if (plan.root / HEADLINE).exists():
            print(
                f"\n{(plan.root / HEADLINE).read_text()}\nReport: {plan.root / 'report.html'}",
                flush=True,
            )
        return
    paths = (plan.root / table.files()[1] for name, table in TABLES.items() if name in targets)
    print(
        "",
        status_table(plan).markdown(),
        *(path.read_text() for path in paths if path.exists()),
        sep="\n",
        flush=True,
    )
