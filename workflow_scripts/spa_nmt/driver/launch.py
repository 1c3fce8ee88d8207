"""Before and after the jobs: fetch and check what they need, freeze the run, and say how it went."""

import shlex
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from spa_nmt.artefacts import FAILURE, HEADLINE
from spa_nmt.corpus.sources import read_set
from spa_nmt.driver.engine import engine_python, engine_variables, package_copy
from spa_nmt.driver.estimate import warn_if_disk_is_short
from spa_nmt.driver.fetch import downloader_for, localise
from spa_nmt.errors import SpaError, explain
from spa_nmt.experiment.config import Config, languages, load_config
from spa_nmt.experiment.graph import Job, Plan
from spa_nmt.experiment.inputs import has_references
from spa_nmt.experiment.plan import make_plan
from spa_nmt.files import atomic_folder, value_hash, write_text
from spa_nmt.locations import workflow_root
from spa_nmt.progress import log

T = TypeVar("T")
_held: list[FileLock] = []  # until this process ends


def or_exit(action: Callable[[], T]) -> T:
    """Snakemake would bury a user's mistake in a traceback."""
    try:
        return action()
    except (SpaError, OSError) as error:
        sys.exit(f"Error: {explain(error)}")


def _localised(source: dict[str, Any], config: Config) -> dict[str, Any]:
    return localise(source, languages(config), downloader_for(config))


def plan_for(files: Sequence[Path], overrides: Config, device: str = "cpu") -> Plan:
    """With no file: config.yaml in the working folder, or else the demo."""
    default = Path("config.yaml") if Path("config.yaml").exists() else workflow_root() / "config.yaml"
    config = load_config(files or [default], overrides, _localised)
    config["engine"].setdefault("device", device)
    return make_plan(config)


def fetch(plan: Plan, jobs: Sequence[Job]) -> Path:
    """Downloads what these jobs read, checks their evaluation sets, and returns the engine's Python."""
    for job in jobs:
        if "sources" in job.context:
            wanted = job.context["sources"][0]
            job.context["sources"] = [_localised(source, plan.config) for source in job.context["sources"]]
        if job.rule == "read_set":
            name = job.context["name"]
            sources, references = read_set(name, job.context["sources"][0], languages(plan.config))
            if references is None and has_references(wanted):
                raise SpaError(f"The set '{name}' has no references. Add `source_only: true`, or name another.")
            if wanted.get("sentences") and abs(len(sources) / wanted["sentences"] - 1) > 0.05:
                log.warning(
                    f"Warning: {name} has {len(sources):,} sentences; about {wanted['sentences']:,} were expected."
                )
    return engine_python(plan.config["engine"]["device"], plan.config["engine"]["python"])


def hold_experiment(plan: Plan) -> None:
    """One driver for each experiment. Unlike Snakemake's own lock, this one ends with a driver that is killed."""
    plan.root.mkdir(parents=True, exist_ok=True)
    _held.append(FileLock(plan.root / ".lock"))
    try:
        _held[-1].acquire(timeout=0)
    except Timeout:
        raise SpaError(f"Another run is working on {plan.root}. Wait for it, or stop it.") from None


def start(plan: Plan, jobs: Sequence[Job]) -> Path:
    """A folder with the plan, the plug-ins and the command that jobs run, safe from later edits to any of them."""
    hold_experiment(plan)
    python = fetch(plan, jobs)
    warn_if_disk_is_short(plan, jobs)
    code = package_copy(plan.root / ".runs" / "code")
    frozen = (plan.root / ".runs" / value_hash([repr(plan), str(code), str(python)])[:12]).absolute()
    if not frozen.exists():
        variables = [f"{name}={shlex.quote(value)}" for name, value in engine_variables(code).items()]
        variables += [f'{library}_NUM_THREADS="$3"' for library in ("OMP", "MKL", "OPENBLAS")]
        command = shlex.join([str(python), "-m", "spa_nmt.stages", str(frozen)])
        script = [
            "#!/bin/sh",
            f"export {' '.join(variables)}",
            f'cd {shlex.quote(str(Path.cwd()))} && exec {command} "$@"',
        ]
        with atomic_folder(frozen) as partial:
            plan.save(partial / "plan.json")
            for plugin in plan.config["plugins"]:
                shutil.copyfile(plugin["path"], partial / f"{plugin['sha256']}.py")
            (partial / "code").symlink_to(code)
            write_text(partial / "job", "\n".join([*script, ""]))
            (partial / "job").chmod(0o755)
    return frozen


def log_path(plan: Plan, job: Job) -> Path:
    return plan.root / "logs" / f"{job.name}.log"


def show_failures(plan: Plan, jobs: Sequence[Job]) -> None:
    for job in jobs:
        path = log_path(plan, job)
        if path.exists() and not (plan.root / job.output).exists():
            _, found, cause = path.read_text(errors="replace").rpartition(FAILURE)
            if found:
                log.error(f"\nError: {cause.strip()}\n(from {path})")


def show_headline(plan: Plan) -> None:
    if (plan.root / HEADLINE).exists() and (plan.root / "report.html").exists():
        print(f"\n{(plan.root / HEADLINE).read_text()}\nReport: {plan.root / 'report.html'}", flush=True)
