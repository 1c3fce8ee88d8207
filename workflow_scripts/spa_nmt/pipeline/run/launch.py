"""What happens before the first job: planning, fetching the inputs, and freezing the run."""

import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from spa_nmt.common.errors import SpaError, explain
from spa_nmt.common.files import atomic_folder, read_json, value_hash, write_text
from spa_nmt.common.hub import HubModel
from spa_nmt.common.locations import workflow_root
from spa_nmt.common.progress import log
from spa_nmt.corpora.fetch import downloader_for, localise
from spa_nmt.corpora.sources import read_rated, read_set
from spa_nmt.pipeline.config.basics import Config, languages
from spa_nmt.pipeline.config.inputs import has_references
from spa_nmt.pipeline.config.judge import check_judges_device
from spa_nmt.pipeline.config.loading import load_config
from spa_nmt.pipeline.plan.folders import FORCED, LOCK, RESULT
from spa_nmt.pipeline.plan.graph import Job, Plan
from spa_nmt.pipeline.plan.rules import REVIEWING_RULES, THREADED_LIBRARIES
from spa_nmt.pipeline.plan.targets import make_plan
from spa_nmt.pipeline.run.engine import engine_of, engine_python, engine_variables, package_copy
from spa_nmt.pipeline.run.estimate import warn_if_disk_is_short
from spa_nmt.pipeline.run.status import link_names

RUNS = ".runs"  # among the results; it holds what each run froze as it began
SET_SIZE_TOLERANCE = 0.05
_KINDS_ONCE_MISREAD = {"tsv", "tmx", "gettext", "wmt_xml"}
_held_locks: list[FileLock] = []  # a lock is released when nothing refers to it any more


@contextmanager
def exit_on_user_error() -> Iterator[None]:
    """Ends the program with the message alone, which Snakemake would bury in a traceback."""
    try:
        yield
    except (SpaError, OSError) as error:
        sys.exit(f"Error: {explain(error)}")


def _localised(source: Config, config: Config) -> Config:
    return localise(source, languages(config), downloader_for(config))


def plan_for(
    files: Sequence[Path], overrides: Config, device: str = "cpu", only_to_size: bool = False
) -> Plan:
    """Without files, it reads config.yaml in the working folder, or else the demo's."""
    if not files:
        local_config = Path("config.yaml")
        files = [local_config if local_config.exists() else workflow_root() / "config.yaml"]
    config = load_config(files, overrides, _localised, only_to_size)
    config["engine"].setdefault("device", device)
    check_judges_device(config)
    plan = make_plan(config)
    if any(_may_be_misread(plan, job) for job in plan.graph.jobs.values()):
        log.warning(
            "Warning: these results come from a release that misread some TSV, TMX, PO and XML "
            "files. `spa run --forcerun collect read_set` reads them again, and retrains only if "
            "their text differs."
        )
    return plan


def _may_be_misread(plan: Plan, job: Job) -> bool:
    """Says whether the job read a structured file before results stated their reader's version."""
    if not any(_KINDS_ONCE_MISREAD & set(source) for source in job.context.get("sources", [])):
        return False
    result = plan.root / job.name / RESULT
    return plan.is_done(job) and result.exists() and "reader" not in read_json(result)


def fetch(plan: Plan, jobs: Sequence[Job]) -> Path:
    """Downloads what the jobs read, and checks their sets. Returns the engine's Python."""
    for job in jobs:
        configured_sources = job.context.get("sources", [])
        local_sources = [_localised(source, plan.config) for source in configured_sources]
        if local_sources:
            job.context["sources"] = local_sources
        if job.rule in ("import_model", "run_metricx") and "huggingface" in job.context:
            HubModel.of(job.context["huggingface"]).weights()
        elif job.rule in REVIEWING_RULES:
            job.context["encoder"] = _reviewers_encoder()
        elif job.rule == "read_labels":
            read_rated(local_sources[0])
        elif job.rule == "read_set":
            _check_set(job.context["name"], configured_sources[0], local_sources[0], plan.config)
    engine = plan.config["engine"]
    return engine_python(engine["device"], engine["python"], engine_of(plan.config))


def _reviewers_encoder() -> str:
    """Downloads it here, since the nodes may have no network. Returns its folder."""
    from spa_nmt.review.encoder.sentences import encoder_folder  # which most runs do without

    try:
        return str(encoder_folder().absolute())
    except SpaError as error:
        raise SpaError(error.cause, "Run `spa fetch` on a machine that has one.") from None


def _check_set(name: str, configured: Config, local: Config, config: Config) -> None:
    """Reads a set now, so that a fault in it does not stop the run after days of training."""
    sources, references = read_set(name, local, languages(config))
    if references is None and has_references(configured):
        raise SpaError(
            f"The set '{name}' has no references.", "Add `source_only: true`, or name another."
        )
    expected = configured.get("sentences")
    if expected and abs(len(sources) / expected - 1) > SET_SIZE_TOLERANCE:
        log.warning(
            f"Warning: {name} has {len(sources):,} sentences; about {expected:,} were expected."
        )


def hold_experiment(plan: Plan) -> None:
    """Keeps other drivers out. Unlike Snakemake's lock, this one ends when a driver is killed."""
    plan.root.mkdir(parents=True, exist_ok=True)
    lock = FileLock(plan.root / LOCK)
    try:
        lock.acquire(timeout=1)  # `spa status` holds it for a moment
    except Timeout:
        raise SpaError(
            f"Another run is working on {plan.root}.", "Wait for it, or stop it."
        ) from None
    _held_locks.append(lock)


def start(plan: Plan, jobs: Sequence[Job], forced: Sequence[Job]) -> Path:
    """Prepares for these jobs, and returns the folder from which they run."""
    hold_experiment(plan)
    python = fetch(plan, jobs)
    warn_if_disk_is_short(plan, jobs)
    forced_names = {job.name for job in forced}
    for job in jobs:
        if not job.has_folder:
            continue
        # The job removes this mark as it clears its folder, so that a retry resumes.
        mark = plan.root / job.name / FORCED
        if job.name in forced_names:
            write_text(mark, "")
        else:
            mark.unlink(missing_ok=True)
    link_names(plan, jobs)
    return _freeze(plan, python)


def _freeze(plan: Plan, python: Path) -> Path:
    """Copies the plan, the plug-ins and the code, so that later edits cannot reach queued jobs."""
    runs = plan.root / RUNS
    code = package_copy(runs / "code")
    run_folder = (runs / value_hash([repr(plan), str(code), str(python)])[:12]).absolute()
    if run_folder.exists():
        return run_folder
    with atomic_folder(run_folder) as partial:
        plan.save(partial / "plan.json")
        for plugin in plan.config["plugins"]:
            shutil.copyfile(plugin["path"], partial / f"{plugin['sha256']}.py")
        (partial / "code").symlink_to(code)
        write_text(partial / "job", _job_script(python, code, run_folder))
        (partial / "job").chmod(0o755)
    return run_folder


def _job_script(python: Path, code: Path, run_folder: Path) -> str:
    """Returns the script that every rule calls with its output, log, threads and GPUs."""
    variables = [f"{name}={shlex.quote(value)}" for name, value in engine_variables(code).items()]
    variables += [f'{library}_NUM_THREADS="$3"' for library in THREADED_LIBRARIES]
    variables.append("THP_MEM_ALLOC_ENABLE=1")  # huge pages spare large tensors most page faults
    command = shlex.join([str(python), "-m", "spa_nmt.pipeline.stages", str(run_folder)])
    return (
        "#!/bin/sh\n"
        f"export {' '.join(variables)}\n"
        f'cd {shlex.quote(str(Path.cwd()))} && exec {command} "$@"\n'
    )
