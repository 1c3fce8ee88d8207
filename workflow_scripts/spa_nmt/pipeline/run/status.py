"""Shows where an experiment stands: its systems' states, links to jobs, and a run's outcome."""

import fcntl
import os
from collections.abc import Collection, Sequence
from pathlib import Path

from spa_nmt.common.artefacts import FAILURE, HEADLINE, INTERRUPTED
from spa_nmt.common.files import read_json
from spa_nmt.common.progress import log
from spa_nmt.pipeline.plan.folders import LOCK, RESULT
from spa_nmt.pipeline.plan.graph import Job, Plan
from spa_nmt.tables import TABLES
from spa_nmt.tables.grids import Grid
from spa_nmt.tables.student_check import StudentCheck, figure_cells

# A system's state is the first of these that one of its jobs has.
STATES = ("failed", "running", "waiting", "done")
_LINK_FOLDERS = ("systems", "data", "filter")


def _is_locked(folder: Path) -> bool:
    try:
        with (folder / LOCK).open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _log_text(plan: Plan, job: Job) -> str:
    path = plan.log(job)
    return path.read_text(errors="replace") if path.exists() else ""


def _state(plan: Plan, job: Job) -> str:
    if plan.is_done(job):
        return "done"
    if _is_locked(plan.root / job.name):
        return "running"
    text = _log_text(plan, job).strip()
    if FAILURE in text:
        return "failed"
    # A job that began and left no last word was killed. While its driver lives, it may be requeued.
    was_killed = text and not text.endswith(INTERRUPTED)
    return "failed" if was_killed and not _is_locked(plan.root) else "waiting"


def status_text(plan: Plan) -> str:
    """Returns a table with a row for each seed of each system, and any warnings of their checks."""
    header = ["System", "Seed", "State", "Checkpoint", "Log", "Bundle"]
    no_figures = figure_cells(None, None, None)
    rows = []
    warnings = []
    for name in plan.targets["bundles"]:
        bundle = plan.graph.jobs[name]
        row = _status_row(plan, bundle)
        figures = no_figures
        if check := _finished_check(plan, bundle):
            figures = figure_cells(check.ku_ratio, check.ku_correlation, check.scales_at_limit)
            system, seed, *_ = row
            warnings.append(check.warning(f"{system}, seed {seed}"))
        rows.append([*row, *figures.values()])
    grid = Grid(f"The systems of {plan.config['name']}", [*header, *no_figures], rows, len(header))
    return grid.markdown() + "".join(f"\n{warning}\n" for warning in warnings if warning)


def _finished_check(plan: Plan, bundle: Job) -> StudentCheck | None:
    name = bundle.settings.get("check")
    if name is None or not plan.is_done(plan.graph.jobs[name]):
        return None
    result = plan.root / name / RESULT
    return StudentCheck.read(read_json(result)) if result.exists() else None


def _status_row(plan: Plan, bundle: Job) -> list[str]:
    """A system is done once it is trained. Its log is that of the job that decides its state."""
    system = bundle.settings["about"]["system"]
    seed = bundle.settings["about"]["seed"]
    checkpoints = bundle.settings["checkpoints"]
    jobs = [plan.graph.job_of(ref) for ref in reversed(checkpoints)]
    for link, ref in plan.graph.links.items():
        if link.startswith(f"systems/{system}/seed{seed}/"):
            job = plan.graph.job_of(ref)
            if _state(plan, job) in ("failed", "running"):
                jobs.append(job)
    deciding_job = min(jobs, key=lambda job: STATES.index(_state(plan, job)))
    paths = (plan.root / checkpoints[-1], plan.log(deciding_job), (plan.root / bundle.name).parent)
    path_cells = [str(path) if path.exists() else "" for path in paths]
    return [system, str(seed), _state(plan, deciding_job), *path_cells]


def link_names(plan: Plan, pending: Sequence[Job] = ()) -> None:
    """Renews the links under systems/, data/ and filter/, to all that exists or is about to."""
    _remove_links(plan.root)
    pending_names = {job.name for job in pending}
    for name, ref in plan.graph.links.items():
        job = plan.graph.job_of(ref)
        targets = {name: plan.root / ref if job.has_folder else (plan.root / ref).parent}
        if ref == job.name:
            targets[f"{name}.log"] = plan.log(job)
        for link_name, target in targets.items():
            link = plan.root / link_name
            if (job.name in pending_names or target.exists()) and not os.path.lexists(link):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(os.path.relpath(target, link.parent))


def _remove_links(root: Path) -> None:
    """Also removes the folders that this leaves empty, and spares any file of the user's."""
    paths = [path for folder in _LINK_FOLDERS for path in (root / folder).rglob("*")]
    for path in sorted(paths, reverse=True):  # a folder comes after all that is in it
        if path.is_symlink():
            path.unlink()
        elif path.is_dir() and not any(path.iterdir()):
            path.rmdir()


def show_failures(plan: Plan, jobs: Sequence[Job]) -> None:
    for job in jobs:
        _, has_failed, cause = _log_text(plan, job).rpartition(FAILURE)
        if has_failed and not plan.is_done(job):
            log.error(f"\nError: {cause.strip()}\n(from {plan.log(job)})")


def show_results(plan: Plan, targets: Collection[str]) -> None:
    """Prints the report's headline, or else the systems' states and the tables asked for."""
    if "all" in targets or "report" in targets:
        headline = plan.root / HEADLINE
        if headline.exists():
            print(f"\n{headline.read_text()}\nReport: {plan.root / 'report.html'}", flush=True)
        return
    print(f"\n{status_text(plan)}", flush=True)
    for name in TABLES:
        markdown = plan.root / "tables" / f"{name}.md"
        if name in targets and markdown.exists():
            print(markdown.read_text(), flush=True)
